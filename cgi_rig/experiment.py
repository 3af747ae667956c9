"""A whole run: starting one, going on with one, and watching its images come."""

import logging
import math
import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from cgi_drivers import DeviceError
from cgi_rig.acquisition.resuming import planned_patterns, rig_to_resume
from cgi_rig.acquisition.run.loop import Experiment, record
from cgi_rig.acquisition.run.recorder import Progress
from cgi_rig.errors import CgiRigError, InputError
from cgi_rig.online.follow import Update, follow
from cgi_rig.online.guiding import SolverGuide
from cgi_rig.patterns import Patterns, as_patterns
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.plugins import Part
from cgi_rig.processes.child import Child, Wanted
from cgi_rig.rig.devices import open_devices
from cgi_rig.rig.file import Rig, as_rig
from cgi_rig.solvers import DEFAULT_SOLVER, check_solver
from cgi_rig.solvers.model.problem import MIN_READINGS
from cgi_rig.store import Run, open_run
from cgi_rig.store.database import stored_readings
from cgi_rig.store.header import StopRule, checked_notes
from cgi_rig.store.writer import claimed, discard, refuse_existing

_log = logging.getLogger(__name__)

Until = float | str | Iterable[float | str] | None

_SETTLED = ("settled", "converged", "stable", "plateau")
_DURATION = re.compile(r"(\d+[.,]?\d*) *(s|sec|secs|seconds?|m|min|mins|minutes?|h|hours?|)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
_LOOK_S = 0.05


def acquire(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str],
    patterns: ArrayLike | Patterns,
    *,
    until: Until = None,
    continuous: bool = False,
    notes: Mapping[str, object] | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> Run:
    """Show every pattern until it has a valid reading, and store the run in a new file.

    It ends sooner at `until`: "settled", a time, or both. A `continuous` run goes through the
    patterns again and again. `notes` are texts and numbers to keep with it. Call it from the main
    thread. `on_progress` is called from another, after each stored block. Setting `stop` ends the
    run. Whatever goes wrong, the readings so far stay in the file.
    """
    return begin(new_experiment(path, rig, patterns, until, continuous, notes), on_progress, stop)


def resume(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str] | None = None,
    *,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> Run:
    """Go on with a run that was cut short, on its own rig unless another is given.

    If that had devices of your own, it must be given.
    """
    given = None if rig is None else as_rig(rig, calibrated=False)
    if (run := open_run(path := Path(path))).finished and not run.header.imported_from:
        return run
    with claimed(path, new=False):
        bench = rig_to_resume(run := run.caught_up(), given)
        experiment = Experiment(
            path, bench, planned_patterns(run), run.header.stop_rule, earlier=run
        )
        return run if run.finished else _record_segment(experiment, on_progress, stop)


def images(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str],
    patterns: ArrayLike | Patterns,
    solver: Part = DEFAULT_SOLVER,
    *,
    until: Until = None,
    continuous: bool = False,
    notes: Mapping[str, object] | None = None,
) -> Generator[Update]:
    """`acquire` in another process, and the image whenever it is renewed.

    The run never waits for the loop over these. Leaving the loop stops it, and loses nothing. The
    devices of a `custom_rig` cannot move to another process, so another thread drives them.
    """
    check_solver(solver)
    experiment = new_experiment(path, rig, patterns, until, continuous, notes)
    elsewhere = _in_a_thread if experiment.rig.open_devices else _in_a_process
    with elsewhere(experiment) as going_well:
        yield from follow(going_well, experiment.path, solver)


def new_experiment(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str],
    patterns: ArrayLike | Patterns,
    until: Until = None,
    continuous: bool = False,
    notes: Mapping[str, object] | None = None,
) -> Experiment:
    """The arguments of `acquire`, checked as far as they can be without the devices."""
    refuse_existing(path)
    rig, stack = as_rig(rig), as_patterns(patterns).for_projector()
    rig.with_calibration(rig.calibration)  # however its settings came about, they must still fit
    if isinstance(stack.source, Adaptive):  # filled in by this run, and not the caller's to see
        stack = replace(stack, source=Adaptive(stack.image_shape, len(stack)))
    stop_rule = _stop_rule(stack, until, continuous)
    return Experiment(Path(path), rig, stack, stop_rule, checked_notes(notes))


def begin(
    experiment: Experiment,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> Run:
    with claimed(experiment.path, new=True):
        aimed = experiment.rig.for_patterns(experiment.patterns.image_shape)
        if aimed.region != experiment.rig.region:
            _log.warning(
                "The patterns cover %s, where the calibration found the object. If that has "
                "changed or moved, run `cgi-rig calibrate` again.",
                list(aimed.region or ()),
            )
        return _record_segment(replace(experiment, rig=aimed), on_progress, stop)


def _stop_rule(patterns: Patterns, until: Until, continuous: bool) -> StopRule:
    given = until if isinstance(until, Iterable) and not isinstance(until, str) else [until]
    ends = [str(end).strip().lower() for end in given if end is not None]
    times_s = [_seconds(end) for end in ends if end not in _SETTLED]
    rule = StopRule(bool(continuous), min(times_s, default=None), len(times_s) < len(ends))
    if continuous and (rule.until_settled or isinstance(patterns.source, Adaptive)):
        raise InputError(
            "A continuous run has no one image to settle or to adapt to: end it by a time, and "
            "use walsh or designed patterns."
        )
    if continuous and len(patterns) < MIN_READINGS:
        raise InputError(f"An image needs at least {MIN_READINGS} readings: raise the count.")
    return rule


def _seconds(text: str) -> float:
    match = _DURATION.fullmatch(text)
    seconds = float(match[1].replace(",", ".")) * _SECONDS[match[2][:1]] if match else 0
    if not 0 < seconds < math.inf:
        raise InputError(
            f'A run cannot go on until {text!r}: give "settled", or a time such as 90s or 5min.'
        )
    return seconds


def _record_segment(
    experiment: Experiment, on_progress: Callable[[Progress], None], stop: threading.Event | None
) -> Run:
    path, patterns, until_settled = (
        experiment.path,
        experiment.patterns,
        experiment.stop_rule.until_settled,
    )
    try:
        with ExitStack() as stack:
            guide = None
            if until_settled or isinstance(patterns.source, Adaptive):
                guide = SolverGuide(path, patterns, until_settled=until_settled)
                stack.enter_context(guide).wait_until_ready()
            devices = stack.enter_context(open_devices(experiment.rig, patterns.image_shape))
            record(experiment, devices, guide=guide, on_progress=on_progress, stop=stop)
    except (CgiRigError, DeviceError) as error:
        with suppress(InputError):
            if stored_readings(path):
                command = "`cgi-rig resume`" + " with --rig" * bool(experiment.rig.own_kinds)
                how = "resume(path, rig)" if experiment.rig.open_devices else command
                error.add_note(f"The readings so far are in {path}, and {how} goes on.")
            elif experiment.earlier is None:
                discard(path)
        raise
    return open_run(path)


@contextmanager
def _in_a_thread(experiment: Experiment) -> Iterator[Wanted]:
    """Gives a function that says whether the run goes on, and raises what it has failed with."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(begin, experiment, stop=stop)
        try:
            yield lambda: not (run.done() and run.result())
        finally:
            stop.set()


@contextmanager
def _in_a_process(experiment: Experiment) -> Iterator[Wanted]:
    ended: list[bool | None] = []
    with Child(_acquire_while, (experiment,), ended.append, niceness=0) as child:

        def going_well() -> bool:
            if not (running := child.running) and not any(ended):
                raise child.error or CgiRigError(f"The run broke off: {child.why_it_ended()}.")
            return running

        try:
            yield going_well
        finally:
            child.wind_up()


def _acquire_while(wanted: Wanted, experiment: Experiment) -> Iterator[bool]:
    stop = threading.Event()

    def watch() -> None:
        while wanted() and not stop.wait(_LOOK_S):
            pass
        stop.set()

    threading.Thread(target=watch, daemon=True).start()
    begin(experiment, stop=stop)
    yield True
