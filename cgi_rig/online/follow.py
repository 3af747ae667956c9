"""Following a run file as it grows."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cgi_rig.errors import InputError, PartError
from cgi_rig.patterns.source import Array
from cgi_rig.plugins import Part
from cgi_rig.processes.child import Wanted
from cgi_rig.reconstruction import RunSolver, reconstruct
from cgi_rig.solvers import warm_up
from cgi_rig.solvers.model.result import Verdict
from cgi_rig.store import Run, open_run
from cgi_rig.store.database import stored_readings

_log = logging.getLogger(__name__)
_POLL_S = 0.03


@dataclass(frozen=True)
class Update:
    """The image from so many valid readings. The last, once the run has ended, has a `verdict`."""

    readings: int
    image: Array
    verdict: Verdict | None = None


def growing(wanted: Wanted, path: Path) -> Iterator[Run]:
    """The run whenever it has new readings, skipping ahead if the reader falls behind."""
    run = None
    while wanted():
        newer = None
        with suppress(InputError):  # the file may not be there yet
            if stored_readings(path) != (run.skipped + len(run) if run else 0):
                newer = run = run.caught_up(recent=True) if run else open_run(path, recent=True)
        if newer:
            yield newer
        else:
            time.sleep(_POLL_S)


def follow(wanted: Wanted, path: Path, solver: Part) -> Iterator[Update]:
    warm_up(solver)  # while the first block is still on the screen
    warm, warned = RunSolver(solver), False
    for run in growing(wanted, path):
        try:
            result = warm.solve(run)
        except PartError as error:  # it may only need more readings
            if not warned:
                _log.warning("%s\nThe run goes on, and it is tried again with each block.", error)
            result, warned = None, True
        if result:
            yield Update(int(run.valid.sum()), result.image)
    # From cold, so that the last image is the one that `reconstruct` gives for the file.
    run = open_run(path, recent=True)
    result = reconstruct(run, solver=solver)
    yield Update(int(run.valid.sum()), result.image, result.verdict())
