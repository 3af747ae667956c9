"""The figure of a simulated run: what was there, and what the solvers made of it."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cgi_rig.reconstruction import valid_readings
from cgi_rig.solvers import OnProgress, make_solver, unwatched
from cgi_rig.solvers.metrics import in_units_of, psnr
from cgi_rig.solvers.problem import MIN_READINGS
from cgi_rig.store import Run

_POINTS = 12


def save_run_figure(
    path: Path, run: Run, solver: str, on_progress: OnProgress = unwatched
) -> dict[str, float]:
    """Truth, correlation image, result, and PSNR against patterns. Returns each solver's PSNR."""
    truth, readings = run.truth, valid_readings(run)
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
