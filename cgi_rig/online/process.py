"""The solver's process."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from cgi_rig.errors import CgiRigError
from cgi_rig.online.follow import Update, follow
from cgi_rig.plugins import Part
from cgi_rig.processes.child import Child
from cgi_rig.solvers import DEFAULT_SOLVER, check_solver


class LiveSolver(Child[Update]):
    """Inside `with`, another process follows a run file, which need not exist yet.

    `on_update` is called from another thread with each new image.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        solver: Part = DEFAULT_SOLVER,
        on_update: Callable[[Update], None] = lambda update: None,
    ) -> None:
        check_solver(solver)
        self.latest: Update | None = None

        def hear(update: Update | None) -> None:
            if update:
                self.latest = update
                on_update(update)

        super().__init__(follow, (Path(path), solver), hear)

    def finish(self) -> Update:
        """Once the run has ended: wait for the image from all its readings."""
        self.wind_up()
        if self.latest and self.latest.verdict:
            return self.latest
        raise CgiRigError(
            f"The solver stopped without a last image ({self.why_it_ended()}). "
            "The run file is not affected: use `cgi-rig reconstruct` on it."
        )
