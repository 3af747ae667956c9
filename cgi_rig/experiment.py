"""A whole run: starting one, going on with one, and watching its images come."""

import logging
import math
import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cgi_drivers import DeviceError
from cgi_rig.acquisition.resuming import planned_patterns, rig_to_resume
from cgi_rig.acquisition.run.loop import record
from cgi_rig.acquisition.run.recorder import Progress
from cgi_rig.acquisition.segment import StopRule, stop_rule_of
from cgi_rig.errors import CgiRigError, InputError, look_up
from cgi_rig.online.child import Child, Wanted
from cgi_rig.online.follow import Update, follow
from cgi_rig.online.guiding import SolverGuide
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.rig.devices import open_devices
from cgi_rig.rig.file import Rig, load_rig
from cgi_rig.solvers import DEFAULT_SOLVER, SOLVERS
from cgi_rig.solvers.model.problem import MIN_READINGS
from cgi_rig.store import Run, open_run
from cgi_rig.store.run import stored_readings
from cgi_rig.store.writer import claimed, refuse_existing

_log = logging.getLogger(__name__)

Until = float | str | Iterable[float | str] | None

_SETTLED = ("settled", "converged", "stable", "plateau")
_DURATION = re.compile(r"(\d+[.,]?\d*) *(s|sec|secs|seconds?|m|min|mins|minutes?|h|hours?|)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
_LOOK_S = 0.05


def acquire(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str],
    patterns: Patterns,
    *,
    until: Until = None,
    continuous: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> Run:
    """Show every pattern until it has a valid reading, and store the run in a new file.

    It ends sooner at `until`: "settled", a time, or both. A `continuous` run goes through the
    patterns again and again. Call it from the main thread. `on_progress` is called from another,
    after each stored block. Setting `stop` ends the run. Whatever goes wrong, the readings so far
    stay in the file.
    """
    rig, path = rig if isinstance(rig, Rig) else load_rig(rig), Path(path)
    stop_rule = checked_stop_rule(patterns, until, continuous)
    if isinstance(patterns.source, Adaptive):  # filled in by this run, and not the caller's to see
        patterns = replace(patterns, source=Adaptive(patterns.image_shape, len(patterns)))
    with claimed(path, new=True):
        aimed = rig.for_patterns(patterns.image_shape)
        if (region := aimed.projector.region) != rig.projector.region:
            _log.warning(
                "The patterns cover %s, where the calibration found the object. If that has "
                "changed or moved, run `cgi-rig calibrate` again.",
                list(region or ()),
            )
        return _record_segment(path, aimed, patterns, stop_rule, None, on_progress, stop)


def resume(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str] | None = None,
    *,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> Run:
    """Go on with a run that was cut short, on its own rig unless another is given."""
    given = rig if rig is None or isinstance(rig, Rig) else load_rig(rig, calibrated=False)
    stored_readings(path := Path(path))
    with claimed(path, new=False):
        run = open_run(path)
        bench = rig_to_resume(run, given)
        if run.finished:
            return run
        return _record_segment(
            path, bench, planned_patterns(run), stop_rule_of(run), run, on_progress, stop
        )


def images(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str],
    patterns: Patterns,
    solver: str = DEFAULT_SOLVER,
    *,
    until: Until = None,
    continuous: bool = False,
) -> Generator[Update]:
    """`acquire` in another process, and the image whenever it is renewed.

    The run never waits for the loop over these. Leaving the loop stops it, and loses nothing.
    """
    look_up("solver", solver, SOLVERS)
    checked_stop_rule(patterns, until, continuous)
    refuse_existing(path)
    rig = rig if isinstance(rig, Rig) else load_rig(rig)
    ended: list[bool | None] = []
    arguments = Path(path), rig, patterns, until, continuous
    with Child(_acquire_while, arguments, ended.append, niceness=0) as child:

        def going_well() -> bool:
            if not (running := child.running) and not any(ended):
                raise child.error or CgiRigError(f"The run broke off: {child.why_it_ended()}.")
            return running

        try:
            yield from follow(going_well, Path(path), solver)
        finally:
            child.wind_up()


def checked_stop_rule(patterns: Patterns, until: Until, continuous: bool) -> StopRule:
    if patterns.off != 0 and not patterns.paired:
        raise InputError(
            f"The patterns run from {patterns.off:g} to {patterns.on:g}, but a projector needs 0 "
            "for off, or −1 and 1 for a pair: shift them."
        )
    given = [until] if isinstance(until, int | float | str) else until or []
    ends = [str(end).strip().lower() for end in given]
    times_s = [_seconds(end) for end in ends if end not in _SETTLED]
    stop_rule = StopRule(continuous, min(times_s, default=None), len(times_s) < len(ends))
    if continuous and (stop_rule.until_settled or isinstance(patterns.source, Adaptive)):
        raise InputError(
            "A continuous run has no one image to settle or to adapt to: end it by a time, and "
            "use walsh or designed patterns."
        )
    if continuous and len(patterns) < MIN_READINGS:
        raise InputError(f"An image needs at least {MIN_READINGS} readings: raise the count.")
    return stop_rule


def _seconds(text: str) -> float:
    match = _DURATION.fullmatch(text)
    seconds = float(match[1].replace(",", ".")) * _SECONDS[match[2][:1]] if match else 0
    if not 0 < seconds < math.inf:
        raise InputError(
            f'A run cannot go on until {text!r}: give "settled", or a time such as 90s or 5min.'
        )
    return seconds


def _record_segment(
    path: Path,
    rig: Rig,
    patterns: Patterns,
    stop_rule: StopRule,
    earlier: Run | None,
    on_progress: Callable[[Progress], None],
    stop: threading.Event | None,
) -> Run:
    try:
        with ExitStack() as stack:
            guide = None
            if stop_rule.until_settled or isinstance(patterns.source, Adaptive):
                guide = SolverGuide(path, patterns, until_settled=stop_rule.until_settled)
                stack.enter_context(guide).wait_until_ready()
            devices = stack.enter_context(open_devices(rig, patterns.image_shape))
            record(
                path,
                rig,
                devices,
                patterns,
                stop_rule,
                earlier=earlier,
                guide=guide,
                on_progress=on_progress,
                stop=stop,
            )
    except (CgiRigError, DeviceError) as error:
        with suppress(InputError):
            if stored_readings(path):
                error.add_note(f"The readings so far are in {path}, and `cgi-rig resume` goes on.")
            elif earlier is None:
                path.unlink()
        raise
    return open_run(path)


def _acquire_while(
    wanted: Wanted, path: Path, rig: Rig, patterns: Patterns, until: Until, continuous: bool
) -> Iterator[bool]:
    stop = threading.Event()

    def watch() -> None:
        while wanted() and not stop.wait(_LOOK_S):
            pass
        stop.set()

    threading.Thread(target=watch, daemon=True).start()
    acquire(path, rig, patterns, until=until, continuous=continuous, stop=stop)
    yield True
