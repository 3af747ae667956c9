"""`cgi-rig acquire`, `resume` and `watch`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cgi_rig.cli import options
from cgi_rig.cli.output import results
from cgi_rig.errors import CgiRigError, InputError

if TYPE_CHECKING:
    from cgi_rig.cli.running import Viewing
    from cgi_rig.rig.file import Rig
    from cgi_rig.store import Run

_Solver = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|none", help="The solver that runs meanwhile.", show_default="learned"
    ),
]
_Out = Annotated[
    Path | None, typer.Option(metavar="IMAGE", help="Save the last image: .npy, .png or .tiff.")
]


def acquire(
    run: options.NewRun,
    rig: options.RigFile = Path("rig.toml"),
    patterns: options.PatternsName = "walsh",
    size: options.Size = None,
    count: Annotated[
        int | None,
        typer.Option(help="Valid readings wanted; a pair is one.", show_default="by the family"),
    ] = None,
    pairs: options.Pairs = False,
    until: Annotated[
        list[str] | None,
        typer.Option(
            metavar="settled|TIME",
            help="Stop once the image has stopped improving, or after a time such as 90s or 5min.",
        ),
    ] = None,
    continuous: Annotated[
        bool, typer.Option("--continuous", help="Go round the patterns, and solve from the newest.")
    ] = False,
    solver: _Solver = None,
    out: _Out = None,
    order: options.Order = None,
    grain: options.Grain = None,
    dither: options.Dither = False,
    seed: options.Seed = None,
    patterns_variable: options.PatternsVariable = None,
    layout: options.Layout = None,
    calibration: Annotated[
        bool, typer.Option(help="Use the rig's calibration, if it has one.")
    ] = True,
    settings: options.Set = None,
    notes: options.Notes = None,
    headless: options.Headless = False,
) -> None:
    """Show patterns, and record their checked readings in a new run file."""
    from cgi_rig import experiment
    from cgi_rig.cli.running import Viewing
    from cgi_rig.rig.file import load_rig
    from cgi_rig.store.writer import refuse_existing
    from cgi_rig.view.image_file import check_image_path

    refuse_existing(run)
    bench = load_rig(rig, calibrated=calibration, settings=options.parse_values("--set", settings))
    viewing = Viewing.of(solver, headless, bool(out))
    family = {"order": order, "grain_px": grain, "dither": dither, "seed": seed}
    stack = options.choose_patterns(patterns, size, count, patterns_variable, layout, family)
    stack = stack.in_pairs() if pairs else stack
    noted = options.parse_notes(notes)
    new = experiment.new_experiment(run, bench, stack, until, continuous, noted)
    if out:
        check_image_path(out, run, Path(patterns), Path(bench.simulator.scene))
    if continuous and not new.stop_rule.seconds:  # or a simulated bench fills the disk in minutes
        new = replace(new, rig=bench.in_real_time())
    _record(run, new.rig, viewing, partial(experiment.begin, new), out)


def resume(
    run: options.OldRun,
    rig: Annotated[
        Path | None,
        typer.Option(
            help="If a device is your own, or now has another address.",
            show_default="the run's own",
        ),
    ] = None,
    solver: _Solver = None,
    out: _Out = None,
    settings: options.Set = None,
    headless: options.Headless = False,
) -> None:
    """Go on with a run that was stopped, or that broke off."""
    from cgi_rig import experiment
    from cgi_rig.acquisition.resuming import check_settings_taken, rig_to_resume, stored_rig
    from cgi_rig.cli.running import Viewing
    from cgi_rig.rig.file import load_rig
    from cgi_rig.store import open_run
    from cgi_rig.view.image_file import check_image_path

    opened, viewing = open_run(run, recent=True), Viewing.of(solver, headless, bool(out))
    changed = options.parse_values("--set", settings)
    given = load_rig(rig, calibrated=False, settings=changed) if rig else None
    if settings and not rig:
        raise InputError("--set changes a rig file's settings: name that file too, with --rig.")
    # A run that has nothing left to show needs no devices.
    bench = stored_rig(opened) if opened.finished else rig_to_resume(opened, given)
    if given and not opened.finished:
        check_settings_taken(changed, given, bench)
    if out:
        check_image_path(out, run)
    if opened.finished:
        results.print(f"{run} is finished, with {opened.valid.sum()} valid readings.")
    if out or not opened.finished:
        _record(run, bench, viewing, partial(experiment.resume, run, bench), out)


def watch(
    run: options.OldRun,
    solver: Annotated[str, typer.Option(metavar="NAME", help="The one to start with.")] = "learned",
) -> None:
    """Open the live window on a run, whether it is being recorded or not."""
    from cgi_rig.solvers import check_solver
    from cgi_rig.store import access, open_run
    from cgi_rig.view.window.launcher import LiveWindow, has_display

    check_solver(solver)
    segments = open_run(run, recent=True).header.segments
    if not has_display():
        raise CgiRigError("There is no display for a window: use `cgi-rig reconstruct --figure`.")
    projector = segments[-1].screen_origin if segments and access.is_recording(run) else None
    with LiveWindow(run, solver, projector) as window:
        window.wait_until_open()
        window.process.wait()


def _record(
    path: Path, rig: Rig, viewing: Viewing, record: Callable[..., Run], out: Path | None
) -> None:
    from cgi_rig.cli.running import watch_run
    from cgi_rig.view.image_file import save_image

    run, last = watch_run(path, rig, viewing, record)
    if out and last:
        save_image(out, last.image)
        results.print(f"Saved the image as {out}.")
    elif out:
        results.print(f"There are too few readings for an image, so {out} was not written.")
    if not (run.finished or run.continuous):
        raise typer.Exit(130)
