"""Following a run file as it grows."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cgi_rig.errors import InputError
from cgi_rig.online.update import Update
from cgi_rig.reconstruction import in_terms_of, reconstruct, valid_readings
from cgi_rig.solvers import make_solver, warm_up
from cgi_rig.solvers.problem import MIN_READINGS
from cgi_rig.store import open_run
from cgi_rig.store.run import stored_readings

_POLL_S = 0.05


def follow(path: Path, solver: str, running: Callable[[], bool]) -> Iterator[Update]:
    """A warm-started image whenever there are new readings, skipping ahead if it falls behind."""
    warm_up(solver)  # while the first block is still on the screen
    warm, seen = make_solver(solver), 0
    while running():
        stored = seen
        with suppress(InputError):  # the file may not be there yet
            stored = stored_readings(path)
        if stored == seen:
            time.sleep(_POLL_S)
            continue
        seen = stored
        if len(readings := valid_readings(run := open_run(path))) >= MIN_READINGS:
            yield Update(len(readings), in_terms_of(run, warm.solve(readings)).image)
    # From cold, so that the last image is the one that `reconstruct` gives for the file.
    run = open_run(path)
    result = reconstruct(run, solver=solver)
    yield Update(int(run.valid.sum()), result.image, result.verdict())
