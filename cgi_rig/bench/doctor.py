"""Naming what is wrong with a bench, there and then or from a run that it made."""

from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from cgi_calibration import stimuli
from cgi_calibration.diagnosis import Finding, Vitals, best_gain_db, diagnose, expected_snr_db
from cgi_calibration.estimate import Estimate, mean_of
from cgi_calibration.noise import scatter
from cgi_calibration.survey import Survey
from cgi_rig.arguments import image_shape
from cgi_rig.bench.examination import rig_to_examine, vitals_of
from cgi_rig.bench.observer import observing
from cgi_rig.bench.rehearsal import Rehearsal
from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Shape
from cgi_rig.rig.file import Rig, Settings
from cgi_rig.solvers import OnProgress, unwatched
from cgi_rig.store import Run

_VISIT_S = 19.0
_FADED = 0.05
_STUCK_AT_THE_TOP = 4


@dataclass(frozen=True)
class Diagnosis:
    """`findings` come root cause first. `snr_db` is for random 0/1 patterns of `shape`."""

    findings: list[Finding]
    gain_db: int | None
    snr_db: float | None
    shape: Shape
    rig_seconds: float | None
    vitals: Vitals = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """What `cgi-rig doctor --json` prints."""
        return asdict(self)


def doctor(
    subject: Rig | Run | str | PathLike[str],
    size: int | Shape | None = None,
    *,
    settings: Settings | None = None,
    on_progress: OnProgress = unwatched,
) -> Diagnosis:
    """Examine a rig (or its file) in 20 s, or a run. `size` is 64, or the run's own."""
    shape = None if size is None else image_shape(size)
    if isinstance(subject, Run):
        if settings:
            raise InputError("A run's settings are past changing: leave those out, or give a rig.")
        vitals, more = _from_run(subject)
        shape, mode = shape or subject.header.patterns.shape, subject.header.mode
        seconds = subject.rig_seconds
    else:
        rig = rig_to_examine(subject, settings)
        vitals, seconds = _visit(rig, on_progress)
        shape, mode, more = shape or (64, 64), rig.sync.mode, []
    snr_db = expected_snr_db(vitals, shape[0] * shape[1], mode.slots_a_frame if mode else 1)
    return Diagnosis(diagnose(vitals) + more, best_gain_db(vitals), snr_db, shape, seconds, vitals)


def _visit(rig: Rig, on_progress: OnProgress) -> tuple[Vitals, float]:
    with observing(rig) as observer:

        def tell() -> None:
            on_progress(min(observer.seconds / _VISIT_S, 1))

        planes, rehearsal = rig.sync.mode.shows_planes, Rehearsal(rig, observer)
        least = stimuli.for_doctor(rehearsal.timing, 0, planes=planes)
        rehearsal.go_on_until(_VISIT_S - stimuli.duration_s(least), tell)
        spare_s = 0 if rehearsal.vitals else _VISIT_S - observer.seconds
        shown = stimuli.for_doctor(rehearsal.timing, spare_s, planes=planes)
        survey = Survey(observer.record(shown, rehearsal.timing, tell), rehearsal.vitals)
    order = (rig.calibration and rig.calibration.plane_order) or rig.projector.plane_order
    return vitals_of(survey, rig, observer.devices.detector.stream, order), observer.seconds


def _from_run(run: Run) -> tuple[Vitals, list[Finding]]:
    header = run.header
    if header.vitals:
        return header.vitals, []
    if not header.imported_from:
        raise InputError(f"{run.path} ended before the bench was measured: use `doctor --rig`.")
    as_read = run.array("imported")  # an export does not keep those
    values = run.buckets if as_read is None else as_read
    # Imported readings have no black frames, but pairs add up to white ones.
    from cgi_rig.reconstruction import reconstruct

    stuck = int(np.sum(values == values.max()))
    crowded = stuck >= _STUCK_AT_THE_TOP and stuck > 3 * np.median(np.unique_counts(values).counts)
    clipped, more = stuck / len(values) * crowded, []
    if header.patterns.paired and as_read is not None and len(values) > 32:
        sums = (values[:-1] + values[1:])[(header.shift or 0) % 2 :: 2]
        first, *_, last = (mean_of(part).value for part in np.array_split(sums, 8))
        white, spread = mean_of(sums), scatter([sums])
        if white.value > 10 * spread.value:
            if abs(last / first - 1) > _FADED:
                change = f"The light changes by {last / first - 1:+.0%} over the run"
                more = [Finding("drift", f"{change}: let the projector warm up first.")]
            flicker = spread.times(2**0.5 / white.value)
            return Vitals(Estimate(white.value, 0.0), clipped=clipped, flicker=flicker), more
    if not clipped and reconstruct(run).has_image is False:
        remedy = "check that these are the patterns that were shown, in this order"
        more = [Finding("no_signal", f"No reading is predicted by the others: {remedy}.")]
    return Vitals(Estimate(float(np.ptp(values)) or 1.0, 0.0), clipped=clipped), more
