"""`cgi-rig acquire`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cgi_rig.cli import options, verdict
from cgi_rig.cli.output import errors, list_invalid, results

if TYPE_CHECKING:
    from cgi_rig.acquisition.rig import Rig
    from cgi_rig.online.update import Update
    from cgi_rig.patterns import Patterns
    from cgi_rig.store import Run


def acquire(
    run: options.NewRun,
    rig: options.RigFile = Path("rig.toml"),
    patterns: options.PatternsName = "walsh",
    size: options.Size = None,
    count: Annotated[
        int | None,
        typer.Option(help="Valid readings wanted; a pair is one.", show_default="one a pixel"),
    ] = None,
    pairs: options.Pairs = False,
    solver: Annotated[
        str | None, typer.Option(metavar="NAME|none", help="The solver that runs meanwhile.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Save the last image: .npy, .png or .tiff.")
    ] = None,
    order: options.Order = None,
    grain: options.Grain = None,
    dither: options.Dither = False,
    seed: options.Seed = None,
    patterns_variable: options.PatternsVariable = None,
    calibration: Annotated[
        bool, typer.Option(help="Use the rig's calibration, if it has one.")
    ] = True,
    headless: options.Headless = False,
) -> None:
    """Show patterns, and record their checked readings in a new run file."""
    from cgi_rig.acquisition.rig import load_rig
    from cgi_rig.errors import InputError
    from cgi_rig.solvers import DEFAULT_SOLVER
    from cgi_rig.view.image_file import check_image_path, save_image

    bench = load_rig(rig, calibrated=calibration)
    stack = options.choose_patterns(
        patterns,
        size,
        count,
        patterns_variable,
        order=order,
        grain_px=grain,
        dither=dither,
        seed=seed,
    )
    solver = solver or DEFAULT_SOLVER
    if solver.lower() == "none":
        solver = None
    if out:
        check_image_path(out, run, Path(patterns), Path(bench.simulator.scene))
        if solver is None:
            raise InputError(
                "--out needs an image, and --solver none makes none: drop one of them."
            )
    recorded, last = watch_run(
        run, bench, stack.in_pairs() if pairs else stack, solver, headless, saving=bool(out)
    )
    if out and last:
        save_image(out, last.image)
        results.print(f"Saved the image as {out}.")
    elif out:
        results.print(f"There are too few readings for an image, so {out} was not written.")
    if recorded.valid.sum() < len(stack):
        raise typer.Exit(130)


def watch_run(
    path: Path,
    rig: "Rig",
    patterns: "Patterns",
    solver: str | None,
    headless: bool,
    saving: bool = False,
) -> tuple["Run", "Update | None"]:
    """Record a run with progress in the terminal. Returns it, and the solver's last image."""
    from cgi_rig.acquisition import loop
    from cgi_rig.online.process import LiveSolver
    from cgi_rig.solvers.problem import MIN_READINGS
    from cgi_rig.store.writer import refuse_existing
    from cgi_rig.view.terminal import TerminalView

    refuse_existing(path)
    view = TerminalView(errors, len(patterns))
    with ExitStack() as stack:
        live = None
        if solver:
            on_update = (lambda update: None) if headless else view.show_update
            live = stack.enter_context(LiveSolver(path, solver, on_update))
        stack.enter_context(view)
        with _stop_on_interrupt() as stop:
            run = loop.acquire(path, rig, patterns, on_progress=view.show_progress, stop=stop)
        valid = int(run.valid.sum())
        last = live.finish() if live and valid >= MIN_READINGS else None

    stopped = "" if valid == len(patterns) else f"Stopped early, short of {len(patterns)}. "
    pace = f" in {run.rig_seconds:.1f} s of rig time" if run.rig_seconds else ""
    results.print(f"{stopped}Stored {valid} valid readings{pace} in {path}.")
    list_invalid(run.summary()["invalid_readings"])
    if last and last.verdict:
        verdict.report(last.verdict, refuse_no_image=saving)
    return run, last


@contextmanager
def _stop_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C lets the run close its block; a second one does not wait."""
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        if stop.is_set():
            errors.print("Interrupted. The run file keeps every block that had been stored.")
            raise KeyboardInterrupt
        stop.set()

    before = {
        number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
