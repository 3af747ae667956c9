"""The recording side of a run: it synchronizes, commits, and gives up on a hopeless bench."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass

from pydantic import TypeAdapter

from cgi_calibration.diagnosis import Vitals, diagnose
from cgi_drivers import Chunk
from cgi_rig.acquisition.schedule import Shown
from cgi_rig.acquisition.sync.report import Reason, Report
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.errors import BenchError
from cgi_rig.store import Run
from cgi_rig.store.records import StoredBlock, StoredPassage
from cgi_rig.store.writer import RunWriter

_log = logging.getLogger(__name__)

_HOPELESS_S = 30.0
_HOPELESS_FRAMES = 200

_REMEDIES: dict[str, str] = {
    Reason.LATE_FLIP: "The computer cannot keep up with the projector: close other programs, or "
    "lower the refresh rate.",
    Reason.CLIPPED: "The detector clips: turn its gain down a step.",
    Reason.TRIGGER: "Check the trigger line's cable and earth.",
    Reason.COUNTER: "Check that the patch's diode is in place and shaded from the patterns.",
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
    """Readings stored so far. `slipping` says that the rig is being checked frame by frame."""

    valid: int
    invalid: int
    wanted: int
    rig_seconds: float
    slipping: bool


def stored_vitals(run: Run) -> Vitals | None:
    """The bench as it was measured up to the run's last block."""
    stored = run.settings.get("vitals")
    return stored and TypeAdapter(Vitals).validate_python(stored)


class Recorder:
    def __init__(
        self,
        synchronizer: Synchronizer,
        writer: RunWriter,
        wanted: int,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._synchronizer, self._writer = synchronizer, writer
        self._wanted, self._on_progress = wanted, on_progress
        self._chunks: list[Chunk] = []
        self._passages: list[StoredPassage] = []
        self._valid = self._invalid = 0
        self._first_s: float | None = None
        self._slipping = False
        self._reported: set[str] = set()
        self._fruitless_frames, self._fruitless_s = 0, 0.0
        self._fruitless_reasons: Counter[str] = Counter()

    def add(self, event: Chunk | Shown) -> Iterator[Report]:
        """Each report is handed on before its commit, so the drawing never waits for the disk."""
        if isinstance(event, Chunk):
            self._chunks.append(event)
        else:
            rechecks = getattr(event.passage, "rechecks", 0)
            self._passages.append(StoredPassage(event.passage.frames, event.flips_s, rechecks))
        for report in self._synchronizer.add(event):
            yield report
            self._slipping = report.slipping
            self._commit(report.settled)
            self._check_hope(report)

    def finish(self) -> None:
        self._commit(self._synchronizer.finish())

    def _commit(self, blocks: Sequence[StoredBlock]) -> None:
        trace = [(chunk.samples, chunk.host_s) for chunk in self._chunks]
        vitals = self._synchronizer.watch.vitals
        measured = {"vitals": asdict(vitals)} if vitals.frames else {}
        self._writer.append(blocks, self._passages, trace, measured)
        for finding in diagnose(vitals) if measured else ():
            if finding.code not in self._reported:
                self._reported.add(finding.code)
                _log.warning("%s", finding)
        self._chunks, self._passages = [], []
        for block in blocks:
            self._valid += int(block.valid.sum())
            self._invalid += int((~block.valid).sum())
            self._first_s = block.start_s if self._first_s is None else self._first_s
            seconds = block.end_s - self._first_s
            self._on_progress(
                Progress(self._valid, self._invalid, self._wanted, seconds, self._slipping)
            )

    def _check_hope(self, report: Report) -> None:
        self._fruitless_frames += report.frames
        self._fruitless_s += report.seconds
        for block in report.settled:
            self._fruitless_reasons.update(reason for reason in block.reasons if reason)
            if block.valid.any():
                self._fruitless_frames, self._fruitless_s = 0, 0.0
                self._fruitless_reasons.clear()
        if self._fruitless_frames > _HOPELESS_FRAMES and self._fruitless_s > _HOPELESS_S:
            reason = max(
                self._fruitless_reasons, key=self._fruitless_reasons.__getitem__, default=""
            )
            raise BenchError(
                f"No reading has been valid for {self._fruitless_s:.0f} s, mostly because of "
                f"“{reason or Reason.UNCONFIRMED}”. {_REMEDIES.get(reason, _SLIP_REMEDY)}"
            )
