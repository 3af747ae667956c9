"""Deriving a run's buckets again from its raw trace, into a new run."""

import heapq
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cgi_drivers import Chunk
from cgi_rig.acquisition.modes import choose_mode
from cgi_rig.acquisition.plan.schedule import Block, LeadIn, Shown
from cgi_rig.acquisition.resuming import planned_patterns
from cgi_rig.acquisition.run.recorder import Recorder, Tally
from cgi_rig.acquisition.segment import Segment, rig_of, segments_of
from cgi_rig.errors import BenchError, InputError
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.store import Run, open_run, raw
from cgi_rig.store.writer import claimed, drafted

_log = logging.getLogger(__name__)
_MEASURED = ("vitals", "white_bucket")


def rederive(
    run: Run | str | PathLike[str],
    path: str | PathLike[str],
    *,
    settling_us: float | None = None,
    reference: bool = True,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Run:
    """`settling_us` replaces the detector's settling time. `reference` may leave that diode out."""
    old, path = run if isinstance(run, Run) else open_run(run), Path(path)
    if settling_us is not None and not 0 <= settling_us < 1e6:
        raise InputError(f"A settling time of {settling_us} µs is out of range: use 0 to a second.")
    if settling_us is not None and old.settings.get("mode") in ("markers", "patch"):
        raise InputError(
            "This run's buckets are means over whole frames, so a settling time changes nothing: "
            "leave that option out."
        )
    segments = [_changed(segment, settling_us, reference) for segment in segments_of(old)]
    patterns, white_bucket = planned_patterns(old), None
    settings = {name: value for name, value in old.settings.items() if name not in _MEASURED}
    settings |= {"derived_from": old.path.name, "sittings": [s.as_setting() for s in segments]}
    arrays, tally = (
        {"truth": old.truth, "flat_field": old.flat_field},
        Tally.of(None, len(patterns)),
    )
    # The last patterns of an adaptive run that was killed may have been shown but never stored.
    known = patterns.source.ready if isinstance(patterns.source, Adaptive) else len(patterns)
    with claimed(path, new=True), drafted(path, patterns, settings, arrays) as writer:
        for number, segment in enumerate(segments):
            mode = choose_mode(rig_of(old, segment.rig), segment, patterns, white_bucket)
            recorder = Recorder(mode.synchronizer, writer, segment, number, tally, lambda _: None)
            try:
                for event in _events(old, number, mode.layout.block, known):
                    for _ in recorder.add(event):
                        on_progress(min((tally.valid + tally.invalid) / (len(old) or 1), 1))
            except BenchError as error:
                if not tally.valid and number == len(segments) - 1:
                    raise
                _log.warning("Segment %d could not be followed to its end. %s", number + 1, error)
            recorder.finish()
            white_bucket = mode.synchronizer.white_bucket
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
    held = run.settings["patterns"]
    paired = held["off"] == -held["on"]

    def sections() -> Iterator[Shown]:
        for stored in raw.stored_sections(run.path, segment):
            patterns = (stored.frames[stored.frames >= 0][:: 1 + paired] // 2).tolist()
            if stored.kind == "preamble":
                yield Shown(LeadIn(stored.frames), stored.flips_s)
            elif max(patterns) < known:
                yield Shown(
                    block(tuple(patterns), paired, stored.stride, stored.rechecks), stored.flips_s
                )

    chunks = raw.stored_chunks(run.path, segment, run.settings["trace"]["step"])
    events: Iterator[Chunk | Shown] = heapq.merge(
        sections(),
        (Chunk(*chunk) for chunk in chunks),
        key=lambda event: event.host_s if isinstance(event, Chunk) else event.flips_s[-1],
    )
    return events
