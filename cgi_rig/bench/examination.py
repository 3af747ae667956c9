"""A survey's figures, put together with what the rig's settings say."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cgi_calibration.diagnosis import Vitals
from cgi_calibration.survey import Survey
from cgi_drivers import CardStream, Stream
from cgi_drivers.planes import NAMES, order_text
from cgi_rig.acquisition.modes import declared_vitals
from cgi_rig.acquisition.report import MAX_LAG_S
from cgi_rig.acquisition.sync import triggers
from cgi_rig.errors import BenchError, InputError
from cgi_rig.rig.calibration import calibration_path, read_calibration
from cgi_rig.rig.file import Rig, Settings, load_rig

_WEIGHT_ERROR = 0.15


def rig_to_examine(rig: Rig | str | PathLike[str], settings: Settings | None = None) -> Rig:
    """A calibration that no longer fits is left out, and is no obstacle."""
    if isinstance(rig, Rig):
        bare, calibration = rig.with_calibration(None), rig.calibration
        bare = bare.with_settings(settings) if settings else bare
    else:
        bare, calibration = load_rig(rig, calibrated=False, settings=settings), None
        with suppress(InputError):
            calibration = read_calibration(calibration_path(Path(rig)))
    with suppress(InputError):
        return bare.with_calibration(calibration)
    return bare


def vitals_of(survey: Survey, rig: Rig, stream: Stream, plane_order: str | None) -> Vitals:
    """`plane_order` is the one that the planes should come in, or None if any will do."""
    timing, vitals = survey.recording.timing, survey.vitals()
    declared = declared_vitals(rig, stream, timing.period_s, vsync=timing.vsync)
    known = {name: getattr(declared, name) for name in ("unit", "limit", "gain_db", "slot_s")}
    if vitals.has_signal and survey.lag_s.value > MAX_LAG_S:
        known["too_late_s"] = survey.lag_s.value
    if vitals.has_signal and rig.sync.mode.shows_planes and timing.by_frame:
        assert isinstance(stream, CardStream)
        known["planes"] = _plane_fault(survey, stream, plane_order)
    return replace(vitals, **known)


def _plane_fault(survey: Survey, stream: CardStream, wanted_order: str | None) -> str | None:
    recording, (order, weights) = survey.recording, survey.planes()
    try:
        triggers.check_speed(stream, recording.timing.period_s)
        line = recording.others["sync"]
        triggers.learn_line(line.part(line.end_s - 1, line.end_s), recording.timing.period_s)
    except BenchError as error:
        return str(error)
    worst = max(range(len(weights)), key=lambda plane: abs(weights[plane].value - 1))
    error_of_worst = replace(weights[worst], value=abs(weights[worst].value - 1))
    if error_of_worst.exceeds(_WEIGHT_ERROR, sigmas=5):
        return (
            f"Plane {NAMES[worst]} gives {abs(weights[worst].value):.0%} of its share of the "
            "light: send full-range RGB 4:4:4 with colour profiles, night light, HDR and "
            "dithering off, and give every plane the same exposure."
        )
    if wanted_order and order_text(order) != wanted_order:
        return (
            f'The planes come in the order "{order_text(order)}", not "{wanted_order}": set '
            "plane_order under [projector], or run `cgi-rig calibrate`."
        )
    return None
