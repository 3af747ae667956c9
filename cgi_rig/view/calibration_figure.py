"""A calibration on one page."""

import math
from dataclasses import astuple
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cgi_calibration.stimuli import Kind
from cgi_calibration.survey import Survey
from cgi_drivers import Box
from cgi_drivers.planes import NAMES
from cgi_rig.rig.calibration import Calibration


def figure_lines(calibration: Calibration) -> list[tuple[str, str]]:
    """Each value with its uncertainty, to as many digits as that allows."""
    lines = []
    for name, value in calibration.values.items():
        doubt = calibration.uncertainty[name]
        digits = math.floor(math.log10(abs(value) or 1)) - math.floor(math.log10(doubt or 1)) + 2
        lines.append((name, f"{value:.{min(max(digits, 1), 7)}g} ± {doubt:.2g}"))
    if calibration.plane_order:
        lines.append(("plane_order", calibration.plane_order))
    if calibration.object:
        lines.append(
            ("object", f"{list(calibration.object)} ± {calibration.uncertainty['object']:.0f}")
        )
    if calibration.flat_field:
        least, doubt = np.min(calibration.flat_field), calibration.uncertainty["flat_field"]
        lines.append(("flat_field", f"{least:.2f} to 1 ± {doubt:.2g}"))
    return lines


def save_calibration_figure(path: Path, calibration: Calibration, survey: Survey) -> None:
    figure = Figure(figsize=(11.7, 8.3), layout="constrained")
    figure.suptitle(f"Calibration of {calibration.created}")
    (table, step, spectrum), (response, lamp, field) = figure.subplots(2, 3)
    text = "\n".join(f"{name:<17}{value[:30]}" for name, value in figure_lines(calibration))
    table.text(-0.15, 1, text, family="monospace", fontsize=8.5, va="top", linespacing=2)
    table.set_axis_off()
    _step(step, survey)
    spectrum.set(title="Noise in the dark", xlabel="Hz", ylabel="V/√Hz")
    if survey.spectrum:
        hz, density = astuple(survey.spectrum)
        spectrum.loglog(hz[2:], np.sqrt(density[2:]) + 1e-12, color="0.8", linewidth=0.5)
        spectrum.loglog(calibration.noise_hz, np.add(calibration.noise_v_per_root_hz, 1e-12))
    if calibration.plane_weights:
        response.bar(NAMES, calibration.plane_weights)
        response.set(title="Bit planes", ylabel="Light over an even share")
        response.tick_params("x", labelrotation=90, labelsize=7)
    elif calibration.inverse_table:
        response.plot(calibration.inverse_table, np.arange(256) / 255, label="table")
        response.plot(*survey.greys, ".", label="measured")
        response.set(title="Grey response", xlabel="Grey", ylabel="Light over white's")
        response.legend()
    whites = survey.recording.whites
    lamp.plot(survey.recording.times_s(whites), survey.recording.levels(whites), ".")
    lamp.set(title="White over time", xlabel="Seconds", ylabel="Level")
    _field(field, calibration, survey)
    figure.savefig(path, dpi=110)


def _step(panel: Axes, survey: Survey) -> None:
    recording, lag_s = survey.recording, survey.lag_s.value
    reach_s = 2 * (recording.timing.period_s + recording.timing.reading_s)
    offsets_s = np.linspace(min(0, lag_s - reach_s), lag_s + reach_s, 600)
    flips_s = recording.edges_s[recording.where(Kind.STEP, 1)]
    light = np.median(recording.light.means(flips_s[:, None] + offsets_s), axis=0)
    panel.plot(1000 * offsets_s[1:], light)
    panel.axvline(1000 * lag_s, color="C1", linestyle="--", linewidth=1)
    panel.set(title="Black to white", xlabel="Milliseconds after the flip", ylabel="Level")


def _field(panel: Axes, calibration: Calibration, survey: Survey) -> None:
    """The flat field if there is one, and otherwise the rows' light times the columns'."""
    box, flat = Box(*calibration.field), calibration.flat_field
    picture = flat or np.outer(*(survey.profile(k).clip(0) for k in (Kind.ROW, Kind.COLUMN)))
    extent = box.left, box.left + box.width, box.top + box.height, box.top
    panel.imshow(picture, cmap="gray", vmin=0, extent=extent)
    panel.set(
        title="Illumination" if flat else "Where the light gets through", xlabel="Screen pixels"
    )
    if calibration.object:
        left, top, width, height = calibration.object
        panel.add_patch(
            Rectangle((left, top), width, height, fill=False, color="C1", clip_on=False)
        )
