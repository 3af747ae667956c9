"""Figures of results."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cgi_rig.patterns.source import Array
from cgi_rig.solvers import OnProgress, Result, make_solver, unwatched
from cgi_rig.solvers.checks.metrics import in_units_of, psnr
from cgi_rig.solvers.model.problem import MIN_READINGS
from cgi_rig.store import Run

_POINTS = 12
_LIT = "Chance of being lit"


def save_run_figure(
    path: Path, run: Run, solver: str, on_progress: OnProgress = unwatched
) -> dict[str, float]:
    """Truth, correlation image, result, and PSNR against patterns. Returns each solver's PSNR."""
    truth, readings = run.truth, run.valid_readings()
    assert truth is not None
    counts = np.linspace(0, len(readings), _POINTS + 1)[1:].astype(int).clip(MIN_READINGS)
    figure = Figure(figsize=(13, 3.6), layout="constrained")
    *panels, curve = figure.subplots(1, 4, width_ratios=[1, 1, 1, 1.15])
    panels[0].imshow(truth, cmap="gray", vmin=0, vmax=1)
    panels[0].set_title(f"Truth, {truth.shape[0]}×{truth.shape[1]}")

    scores = {}
    for done, (name, panel) in enumerate(zip(("correlation", solver), panels[1:], strict=True)):
        decibels = []
        for count in counts:
            image = in_units_of(truth, make_solver(name).solve(readings.select(slice(count))).image)
            decibels.append(psnr(image, truth))
            on_progress((done + len(decibels) / _POINTS) / 2)
        scores[name] = decibels[-1]
        panel.imshow(image, cmap="gray", vmin=0, vmax=1)
        panel.set_title(f"{name}, {len(readings)} patterns: {scores[name]:.1f} dB")
        curve.plot(counts, decibels, marker="o", markersize=4, label=name)

    for panel in panels:
        panel.set_axis_off()
    curve.set(xlabel="Patterns", ylabel="PSNR (dB)", xlim=(0, None), title="As the run went on")
    curve.grid(alpha=0.3)
    curve.legend()
    figure.savefig(path, dpi=110)
    return scores


def save_result_figure(path: Path, result: Result, solver: str) -> None:
    """The image, and beside it each pixel's standard error if the solver gives one."""
    title = f"{solver}, {result.readings} readings, quality {result.quality:.2f}"
    pictures: list[tuple[str, Array, str, float | None]] = [(title, result.image, "gray", None)]
    if result.std is not None:
        pictures.append(("Standard error", result.std, "magma", 0))
    if result.lit_probability is not None:
        pictures.append((_LIT, result.lit_probability, "viridis", 0))
    figure = Figure(figsize=(5 * len(pictures), 4.2), layout="constrained")
    for position, (name, picture, colours, lowest) in enumerate(pictures, 1):
        panel = figure.add_subplot(1, len(pictures), position, title=name)
        drawn = panel.imshow(picture, cmap=colours, vmin=lowest)
        figure.colorbar(drawn, label="" if name == _LIT else "Bucket units per unit of pattern")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
