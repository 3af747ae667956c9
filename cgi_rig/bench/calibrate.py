"""Measuring a bench in full, and saving the result beside its rig file."""

import logging
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from cgi_calibration import stimuli
from cgi_calibration.delays import refresh_period
from cgi_calibration.diagnosis import Finding, diagnose
from cgi_calibration.estimate import Estimate
from cgi_calibration.geometry import roughness
from cgi_calibration.survey import Survey
from cgi_drivers import Box
from cgi_drivers.planes import order_text
from cgi_rig.bench.examination import rig_to_examine, vitals_of
from cgi_rig.bench.observer import observing
from cgi_rig.bench.rehearsal import Rehearsal
from cgi_rig.errors import BenchError, InputError
from cgi_rig.patterns.source import Shape
from cgi_rig.rig.calibration import Calibration, calibration_path, read_calibration
from cgi_rig.rig.file import Rig, Settings
from cgi_rig.solvers import OnProgress, unwatched

_log = logging.getLogger(__name__)

_BUDGET_S, _REHEARSAL_S = 50.0, 8.0
_FATAL = ("clipping", "no_signal", "bit_planes")
_SPECTRUM_BANDS = 24
_FLAT_DOUBT = 0.05
_LEAST_FLAT, _ROUGHEST = 0.05, 0.04  # of the brightest cell


@dataclass(frozen=True)
class Calibrated:
    """`path` is where it was saved, if the rig came from a file."""

    calibration: Calibration
    findings: list[Finding]
    path: Path | None
    survey: Survey = field(repr=False)


def calibrate(
    rig: Rig | str | PathLike[str],
    *,
    flat_field: bool = False,
    settings: Settings | None = None,
    on_progress: OnProgress = unwatched,
) -> Calibrated:
    """With `flat_field` the object must be out, so the illumination is measured and not its place.

    Whichever of the two is not measured is kept from a calibration of the same field.
    `settings` go before the rig's own, as with `Rig.with_settings`.
    """
    path = None if isinstance(rig, Rig) else calibration_path(Path(rig))
    rig = rig_to_examine(rig, settings)
    planes = rig.sync.mode.shows_planes
    with observing(rig) as observer:
        rehearsal, devices, total_s = Rehearsal(rig, observer), observer.devices, _BUDGET_S

        def tell() -> None:
            on_progress(min(observer.seconds / total_s, 1))

        rehearsal.go_on_until(_REHEARSAL_S, tell)
        timing, spare_s = rehearsal.timing, _BUDGET_S - observer.seconds
        shown = stimuli.for_calibration(timing, spare_s, planes=planes, flat=flat_field)
        total_s = observer.seconds + stimuli.duration_s(shown)
        recording = observer.record(shown, timing, tell)
    survey = Survey(recording, rehearsal.vitals)
    findings = diagnose(vitals_of(survey, rig, devices.detector.stream, None))
    for finding in findings:
        if finding.code in _FATAL:
            raise BenchError(f"Nothing was saved, because of {finding}")

    estimates, tables = (
        _timing(survey) | _light(survey, devices.detector.stream.unit),
        _noise(survey),
    )
    if not planes:
        estimates["gamma"], tables["inverse_table"] = survey.gamma, survey.inverse_table()
    elif recording.timing.by_frame:
        order, weights = survey.planes()
        tables |= {"plane_order": order_text(order), "plane_weights": [w.value for w in weights]}
    values = {name: e.value for name, e in estimates.items() if e and np.isfinite(e.uncertainty)}
    doubts = {name: e.uncertainty for name, e in estimates.items() if e and name in values}
    if "plane_weights" in tables:
        doubts["plane_weights"] = weights[0].uncertainty
    box = devices.projector.box
    place, doubt = (_flat_field if flat_field else _object)(survey, observer.devices.shape, box)
    kept = "object" if flat_field else "flat_field"
    if (old := rig.calibration or _outdated(path)) and kept in old.uncertainty:
        if old.field == astuple(box):
            place[kept], doubt[kept] = getattr(old, kept), old.uncertainty[kept]
        else:
            _log.warning("The earlier %s was for another part of the screen, and is dropped.", kept)

    calibration = Calibration(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        rig_seconds=observer.seconds,
        settings={k: v for k, v in rig.calibrated_settings().items() if v is not None},
        values=values,
        uncertainty=doubts | doubt,
        field=astuple(box),
        **tables,
        **place,
    )
    if path:
        _save(calibration, path)
    return Calibrated(calibration, findings, path, survey)


def _outdated(path: Path | None) -> Calibration | None:
    """One for other settings. A turn of the gain knob does not move the object or the light."""
    with suppress(InputError):
        return read_calibration(path) if path else None
    return None


def _timing(survey: Survey) -> dict[str, Estimate | None]:
    settling_s, recording = survey.settling_s, survey.recording
    found = {"lag_ms": survey.lag_s.times(1e3), "settling_us": settling_s and settling_s.times(1e6)}
    if recording.timing.vsync:
        period_s = refresh_period(recording.flips_s)[0]
        found["refresh_hz"] = period_s.times(period_s.value**-2)
    return found


def _light(survey: Survey, unit: str) -> dict[str, Estimate | None]:
    levels = {"dark": survey.dark, "contrast": survey.contrast, "noise": survey.noise}
    if survey.spectrum:
        levels["hum"] = survey.spectrum.hum()[1]
    suffix = "".join(filter(str.isalnum, unit.lower()))
    return {f"{name}_{suffix}".rstrip("_"): level for name, level in levels.items()} | {
        "black_level": survey.black_level,
        "half_sum_error": survey.half_sum,
        "flicker": survey.flicker,
        "drift_per_minute": survey.drift,
    }


def _noise(survey: Survey) -> dict[str, Any]:
    if not (spectrum := survey.spectrum):
        return {}
    starts = np.unique(np.geomspace(4, len(spectrum.hz), _SPECTRUM_BANDS + 1).astype(int))
    hz, density = (np.add.reduceat(v, starts[:-1]) / np.diff(starts) for v in astuple(spectrum))
    return {"noise_hz": hz.tolist(), "noise_v_per_root_hz": np.sqrt(density).tolist()}


def _object(survey: Survey, shape: Shape, field: Box) -> tuple[dict[str, Any], dict[str, float]]:
    left, top, right, bottom = (edge * field.width // shape[1] for edge in survey.object_box(shape))
    box = field.left + left, field.top + top, right - left, bottom - top
    return {"object": box}, {"object": max(field.width, field.height) / stimuli.STRIPS / 2}


def _flat_field(survey: Survey, shape: Shape, _: Box) -> tuple[dict[str, Any], dict[str, float]]:
    cells, doubt = survey.flat_field(shape)
    if doubt > _FLAT_DOUBT:
        raise BenchError(
            f"The flat field would be uncertain by {doubt:.0%}, so nothing was saved: collect more "
            "light, and see what `cgi-rig doctor` finds."
        )
    if cells.min() < _LEAST_FLAT or roughness(cells) > _ROUGHEST:
        raise BenchError(
            "The light is too uneven for illumination alone, so nothing was saved: take the "
            "object out, and set `region` under [projector] to the part that the detector can "
            "see."
        )
    return {"flat_field": np.round(cells, 4).tolist()}, {"flat_field": doubt}


def _save(calibration: Calibration, path: Path) -> None:
    """By way of another file, so that a full disk cannot spoil the calibration that was there."""
    text = tomli_w.dumps(calibration.model_dump(mode="json", exclude_none=True))
    draft = path.with_suffix(".part")
    draft.write_text(f"# Written by `cgi-rig calibrate`.\n{text}", encoding="utf-8")
    draft.replace(path)
