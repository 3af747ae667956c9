"""Following a run file as it grows."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cgi_rig.errors import InputError
from cgi_rig.online.child import Wanted
from cgi_rig.patterns.source import Array
from cgi_rig.reconstruction import RunSolver, reconstruct
from cgi_rig.solvers import warm_up
from cgi_rig.solvers.model.result import Verdict
from cgi_rig.store import Run, open_run
from cgi_rig.store.run import stored_readings

_POLL_S = 0.03


@dataclass(frozen=True)
class Update:
    """The image from so many valid readings. The last, once the run has ended, has a `verdict`."""

    readings: int
    image: Array
    verdict: Verdict | None = None


def growing(wanted: Wanted, path: Path) -> Iterator[Run]:
    """The run whenever it has new readings, skipping ahead if the reader falls behind."""
    seen = 0
    while wanted():
        stored = seen
        with suppress(InputError):  # the file may not be there yet
            stored = stored_readings(path)
        if stored == seen:
            time.sleep(_POLL_S)
        else:
            seen = stored
            yield open_run(path, recent=True)


def follow(wanted: Wanted, path: Path, solver: str) -> Iterator[Update]:
    warm_up(solver)  # while the first block is still on the screen
    warm = RunSolver(solver)
    for run in growing(wanted, path):
        if result := warm.solve(run):
            yield Update(int(run.valid.sum()), result.image)
    # From cold, so that the last image is the one that `reconstruct` gives for the file.
    run = open_run(path, recent=True)
    result = reconstruct(run, solver=solver)
    yield Update(int(run.valid.sum()), result.image, result.verdict())
