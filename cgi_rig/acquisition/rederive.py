"""Deriving a run's buckets again from its raw trace, into a new run."""

import heapq
import logging
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from cgi_drivers import Chunk
from cgi_rig.acquisition.modes import set_up
from cgi_rig.acquisition.resuming import planned_patterns, stored_rig
from cgi_rig.acquisition.run.recorder import Recorder, Tally
from cgi_rig.acquisition.schedule import Block, LeadIn, Shown
from cgi_rig.arguments import number
from cgi_rig.errors import BenchError, InputError
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.store import Run, open_run, raw
from cgi_rig.store.header import Segment
from cgi_rig.store.run import as_run
from cgi_rig.store.writer import claimed, drafted, new_header

_log = logging.getLogger(__name__)
_KEPT = ("notes", "finished", "rig", "calibration", "mode", "stop_rule", "trace")


def rederive(
    run: Run | str | PathLike[str],
    path: str | PathLike[str],
    *,
    settling_us: float | None = None,
    reference: bool = True,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Run:
    """`settling_us` replaces the detector's settling time. `reference` may leave that diode out."""
    old, path = as_run(run), Path(path)
    if settling_us is not None and not 0 <= number("settling_us", settling_us) < 1e6:
        raise InputError(f"A settling time of {settling_us} µs is out of range: use 0 to a second.")
    stored_rig(old)
    if settling_us is not None and old.header.mode and not old.header.mode.waits_to_settle:
        raise InputError(
            "This run's buckets are means over whole frames, so a settling time changes nothing: "
            "leave that option out."
        )
    segments = tuple(_changed(segment, settling_us, reference) for segment in old.header.segments)
    patterns, white_bucket = planned_patterns(old), None
    kept = {name: getattr(old.header, name) for name in _KEPT}
    header = new_header(patterns, derived_from=old.path.name, segments=segments, **kept)
    arrays, tally = (
        {"truth": old.truth, "flat_field": old.flat_field},
        Tally.of(None, len(patterns)),
    )
    # The last patterns of an adaptive run that was killed may have been shown but never stored.
    known = patterns.source.ready if isinstance(patterns.source, Adaptive) else len(patterns)
    with claimed(path, new=True), drafted(path, patterns, header, arrays) as writer:
        for index, segment in enumerate(segments):
            setup = set_up(stored_rig(old, index), segment, patterns, white_bucket)
            recorder = Recorder(setup.synchronizer, writer, index, tally, lambda _: None)
            try:
                for event in _events(old, index, setup.layout.block, known):
                    for _ in recorder.add(event):
                        on_progress(min((tally.valid + tally.invalid) / (len(old) or 1), 1))
            except BenchError as error:
                if not tally.valid and index == len(segments) - 1:
                    raise
                _log.warning("Segment %d could not be followed to its end. %s", index + 1, error)
            recorder.finish()
            white_bucket = setup.synchronizer.white_bucket
    return open_run(path)


def _changed(segment: Segment, settling_us: float | None, reference: bool) -> Segment:
    stream = segment.stream
    if settling_us is not None:
        stream = replace(stream, settling_s=settling_us / 1e6)
    if not reference:
        stream = replace(
            stream, channels=tuple(c.replace("reference", "unused") for c in stream.channels)
        )
    return replace(segment, stream=stream)


def _events(run: Run, segment: int, block: type[Block], known: int) -> Iterator[Chunk | Shown]:
    """In the order of the host's clock, as they first came."""
    paired = run.header.patterns.paired

    def sections() -> Iterator[tuple[float, Chunk | Shown]]:
        for stored in raw.stored_sections(run, segment):
            if stored.kind == "lead-in":
                yield stored.flips_s[-1], Shown(LeadIn(stored.frames, stored.hold), stored.flips_s)
            elif (section := block(stored.frames, paired, stored.hold)).patterns.max() < known:
                yield stored.flips_s[-1], Shown(section, stored.flips_s)

    chunks = ((chunk.host_s, chunk) for chunk in raw.stored_chunks(run, segment))
    return (event for _, event in heapq.merge(sections(), chunks, key=lambda timed: timed[0]))
