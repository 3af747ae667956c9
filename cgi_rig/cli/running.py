"""What `acquire`, `resume` and `demo` share: a run with its progress, its picture and Ctrl-C."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cgi_rig.cli import verdict
from cgi_rig.cli.output import errors, list_invalid, progress_bar, results
from cgi_rig.errors import CgiRigError
from cgi_rig.online.follow import Update
from cgi_rig.online.process import LiveSolver
from cgi_rig.plugins import name_of
from cgi_rig.reconstruction import reconstruct
from cgi_rig.rig.devices import projector_origin
from cgi_rig.rig.file import Rig
from cgi_rig.solvers import DEFAULT_SOLVER, check_solver
from cgi_rig.solvers.model.problem import MIN_READINGS
from cgi_rig.store import Run
from cgi_rig.view.terminal import TerminalView
from cgi_rig.view.window.launcher import LiveWindow, has_display


@dataclass(frozen=True)
class Viewing:
    """`solver` is None for none. If `saving`, readings that carry no image are an error."""

    solver: str | None
    headless: bool
    saving: bool = False

    @classmethod
    def of(cls, solver: str | None, headless: bool, saving: bool) -> Viewing:
        if (name := name_of(solver or DEFAULT_SOLVER)) != "none":
            check_solver(name)
        if name == "none" and saving:
            raise CgiRigError(
                "--out needs an image, and --solver none makes none: drop one of them."
            )
        return cls(None if name == "none" else name, headless, saving)


def watch_run(
    path: Path, rig: Rig, viewing: Viewing, record: Callable[..., Run]
) -> tuple[Run, Update | None]:
    """`record(on_progress=, stop=)` makes the run. Returns that, and its last image."""
    view, solver, last = TerminalView(errors), viewing.solver, None
    with ExitStack() as stack:
        window = None
        if solver and not viewing.headless and has_display():
            window = _open_window(stack, path, rig, solver)
        live = None
        if solver and not window:
            on_update = (lambda update: None) if viewing.headless else view.show_update
            live = stack.enter_context(LiveSolver(path, solver, on_update))
        with view, _stop_on_interrupt() as stop:
            run = record(on_progress=view.show_progress, stop=stop)
            valid = int(run.valid.sum())
            _report(path, run)
        if window:
            window.stay = errors.is_terminal  # a script would leave one behind for every run
        if solver and valid >= MIN_READINGS:
            with progress_bar("Solving from all the readings") as on_progress:
                if live:
                    last = live.finish()
                else:
                    result = reconstruct(run, solver=solver, on_progress=on_progress)
                    last = Update(valid, result.image, result.verdict())
    if last and last.verdict:
        verdict.report(last.verdict, refuse_no_image=viewing.saving)
    return run, last


def _open_window(stack: ExitStack, path: Path, rig: Rig, solver: str) -> LiveWindow | None:
    window = stack.enter_context(LiveWindow(path, solver, projector_origin(rig)))
    try:
        window.wait_until_open()
    except CgiRigError as error:
        errors.print(f"{error} The run goes on without it.", style="yellow")
        return None
    return window


def _report(path: Path, run: Run) -> None:
    summary = run.summary()
    valid, wanted = summary["valid_readings"], summary["wanted_readings"]
    time = f" in {run.rig_seconds:.1f} s of rig time" if run.rig_seconds else ""
    results.print(f"Stored {valid} valid readings{time} in {path}.")
    list_invalid(summary["invalid_readings"])
    if valid < wanted and not run.continuous:
        why = "as --until asked" if run.finished else "and `cgi-rig resume` goes on with it"
        results.print(f"Stopped early, short of {wanted}, {why}.")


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
