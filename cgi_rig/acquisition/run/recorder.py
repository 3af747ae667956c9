"""The recording side of a run: it synchronizes, commits, and gives up on a hopeless bench."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from cgi_calibration.diagnosis import diagnose
from cgi_drivers import CardStream, Chunk
from cgi_rig.acquisition.report import Reason, Report
from cgi_rig.acquisition.schedule import Block, Shown
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.errors import BenchError
from cgi_rig.store import Run, raw
from cgi_rig.store.records import StoredBlock, StoredChunk, StoredSection
from cgi_rig.store.writer import RunWriter

_log = logging.getLogger(__name__)

_HOPELESS_S = 30.0
_HOPELESS_FRAMES = 200
_MOSTLY_LATE = 0.1

_REMEDIES: dict[str, str] = {
    Reason.LATE_FLIP: "The computer cannot keep up with the projector: close other programs, or "
    "lower the refresh rate.",
    Reason.CLIPPED: "The detector clips: turn its gain down a step.",
    Reason.TRIGGER: "Check the trigger line's cable and earth.",
    Reason.SLOW_METER: "Its replies have slowed since the start: put it on a fixed range, or raise "
    "integration_ms under [sync].",
    Reason.SPIKE: "The signal is full of spikes: check the detector's cable, earth and supply.",
}
_SLIP_REMEDY = (
    "The light does not keep step with the frames: set the projector to its native refresh rate, "
    "switch off its picture processing, and keep the object and the room light still."
)


@dataclass(frozen=True)
class Progress:
    """Readings stored so far. `slipping` says that the display has lately slipped."""

    valid: int
    invalid: int
    wanted: int
    rig_seconds: float
    slipping: bool


@dataclass
class Tally:
    """What a run has, over all its segments."""

    wanted: int
    valid: int = 0
    invalid: int = 0
    rig_seconds: float = 0.0

    @classmethod
    def of(cls, run: Run | None, wanted: int) -> Self:
        if run is None:
            return cls(wanted)
        valid = int(run.valid.sum())
        return cls(wanted, valid, len(run) - valid, run.rig_seconds or 0.0)


class Recorder:
    """`number` counts the run's segments from 0."""

    def __init__(
        self,
        synchronizer: Synchronizer,
        writer: RunWriter,
        number: int,
        tally: Tally,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._synchronizer, self._writer = synchronizer, writer
        self._segment, self._number = writer.header.segments[number], number
        self._tally, self._on_progress = tally, on_progress
        self._chunks: list[StoredChunk] = []
        self._sections: list[StoredSection] = []
        self._samples = 0
        self._first_reading_s: float | None = None
        self._last_end_s: float | None = None
        self._slipping = False
        self._reported: set[str] = set()
        self._fruitless_frames, self._fruitless_s = 0, 0.0
        self._fruitless_reasons: Counter[str] = Counter()

    def add(self, event: Chunk | Shown) -> Iterator[Report]:
        """Each report is handed on before its commit, so the showing never waits for the disk."""
        if isinstance(event, Chunk):
            self._chunks.append(self._stored_chunk(event))
        else:
            section, flips_s = event.section, event.flips_s
            assert flips_s is not None
            kind: Literal["block", "lead-in"] = "block" if isinstance(section, Block) else "lead-in"
            self._sections.append(
                StoredSection(self._number, kind, section.frames, flips_s, section.hold)
            )
        for report in self._synchronizer.add(event):
            yield report
            self._slipping = report.slipping
            self._commit([report.block] if report.block else [])
            self._check_hope(report)

    def finish(self) -> None:
        """Keep the last of the trace."""
        self._commit([])

    def _stored_chunk(self, chunk: Chunk) -> StoredChunk:
        if isinstance(stream := self._segment.stream, CardStream):
            since_s = self._samples / stream.rate_hz
        else:
            self._first_reading_s = self._first_reading_s or float(chunk.samples[1, 0])
            since_s = chunk.samples[1, 0] - self._first_reading_s
        self._samples += chunk.samples.shape[1]
        samples = raw.to_stored(chunk.samples, stream)
        return StoredChunk(self._number, self._segment.start_s + since_s, chunk.host_s, samples)

    def _commit(self, blocks: Sequence[StoredBlock]) -> None:
        tally, vitals = self._tally, self._synchronizer.watch.vitals
        measured: dict[str, Any] = {}
        if vitals.frames:
            measured = {"vitals": vitals, "white_bucket": self._synchronizer.white_bucket}
        if blocks:
            since_s = blocks[0].start_s if self._last_end_s is None else self._last_end_s
            measured["rig_seconds"] = tally.rig_seconds + blocks[-1].end_s - since_s
        stored = [block.later_by(self._segment.start_s) for block in blocks]
        self._writer.append(stored, self._sections, self._chunks, **measured)
        self._chunks, self._sections = [], []
        for finding in diagnose(vitals) if vitals.frames else ():
            if finding.code not in self._reported:
                self._reported.add(finding.code)
                _log.warning("%s", finding)
        if blocks:
            valid = sum(int(block.valid.sum()) for block in blocks)
            tally.valid += valid
            tally.invalid += sum(len(block.reasons) for block in blocks) - valid
            tally.rig_seconds, self._last_end_s = measured["rig_seconds"], blocks[-1].end_s
            self._on_progress(Progress(**asdict(tally), slipping=self._slipping))

    def _check_hope(self, report: Report) -> None:
        self._fruitless_frames += report.refreshes // report.guard.hold
        self._fruitless_s += report.seconds
        if block := report.block:
            self._fruitless_reasons.update(reason for reason in block.reasons if reason)
            if block.valid.any():
                self._fruitless_frames, self._fruitless_s = 0, 0.0
                self._fruitless_reasons.clear()
        if self._fruitless_frames > _HOPELESS_FRAMES and self._fruitless_s > _HOPELESS_S:
            reason = max(
                self._fruitless_reasons, key=self._fruitless_reasons.__getitem__, default=""
            )
            vitals = self._synchronizer.watch.vitals
            reason = (
                Reason.LATE_FLIP if vitals.late_flips > _MOSTLY_LATE * vitals.frames else reason
            )
            raise BenchError(
                f"No reading has been valid for {self._fruitless_s:.0f} s, mostly because of "
                f"“{reason or Reason.NO_MARKER}”. {_REMEDIES.get(reason, _SLIP_REMEDY)}"
            )
