"""Patterns and buckets in, an image out. Solvers know nothing of devices or run files."""

import inspect
import pkgutil
from typing import Any

from cgi_rig.errors import InputError, look_up
from cgi_rig.solvers.readings import Readings, checked_readings
from cgi_rig.solvers.result import OnProgress, Result, Solver, unwatched

__all__ = [
    "DEFAULT_SOLVER",
    "SOLVERS",
    "OnProgress",
    "Readings",
    "Result",
    "Solver",
    "checked_readings",
    "make_solver",
    "unwatched",
]

# By import path, so that each solver's libraries load only when it is used.
SOLVERS = {
    "learned": "cgi_rig.solvers.learned:Learned",
    "vmp": "cgi_rig.solvers.vmp:Vmp",
    "correlation": "cgi_rig.solvers.correlation:Correlation",
}
DEFAULT_SOLVER = "learned"


def make_solver(name: str = DEFAULT_SOLVER, **options: Any) -> Solver:
    kind = pkgutil.resolve_name(look_up("solver", name, SOLVERS))
    known = inspect.signature(kind).parameters
    if unknown := sorted(options.keys() - known):
        raise InputError(
            f"The {name} solver has no option {unknown[0]!r}: "
            f"it takes {', '.join(known) or 'none'}."
        )
    solver: Solver = kind(**options)
    return solver
