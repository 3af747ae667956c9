"""`cgi-rig demo`."""

import itertools
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cgi_rig.cli import options
from cgi_rig.cli.output import errors, progress_bar, results


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the run file and the figure.")
    ] = Path("cgi-rig-demo"),
    scene: Annotated[
        str, typer.Option(help="cells, chart, letter, double-slit, or an image file.")
    ] = "cells",
    headless: options.Headless = False,
) -> None:
    """Watch an image form on a simulated bench. No hardware is needed."""
    from cgi_rig.cli.running import Viewing, watch_run
    from cgi_rig.experiment import acquire
    from cgi_rig.patterns import make_patterns
    from cgi_rig.rig.file import simulated_rig
    from cgi_rig.solvers import DEFAULT_SOLVER
    from cgi_rig.view.figure import save_run_figure
    from cgi_rig.view.window.launcher import has_display

    names = (f"demo-{number}" if number > 1 else "demo" for number in itertools.count(1))
    name = next(name for name in names if not any(out.glob(f"{name}.*")))
    # At a real projector's pace only if somebody can watch.
    watched = not headless and (errors.is_terminal or has_display())
    rig = simulated_rig(scene=scene, realtime=watched, flicker=0.001)
    patterns = make_patterns("random", 64, 1200)
    results.print(
        f"A simulated projector shows {len(patterns)} random patterns on a 64×64 scene, and one "
        "photodiode reads the total light of each."
    )
    path, viewing = out / f"{name}.cgirun", Viewing(DEFAULT_SOLVER, headless)
    run, last = watch_run(path, rig, viewing, partial(acquire, path, rig, patterns))
    if last is None:
        raise typer.Exit(130)
    with progress_bar("Drawing the figure") as on_progress:
        scores = save_run_figure(out / f"{name}.png", run, DEFAULT_SOLVER, on_progress)
    results.print("PSNR: " + ", ".join(f"{solver} {db:.1f} dB" for solver, db in scores.items()))
    results.print(f"Saved the figure as {out / name}.png.")
    if run.valid.sum() < len(patterns):
        raise typer.Exit(130)
