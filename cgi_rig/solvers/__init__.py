"""Patterns and buckets in, an image out. Solvers know nothing of devices or run files."""

import inspect
import pkgutil
from functools import cache
from typing import Any

import numpy as np

from cgi_rig.errors import InputError, look_up
from cgi_rig.patterns import make_patterns
from cgi_rig.readings import Readings, checked_readings
from cgi_rig.solvers.model.result import OnProgress, Result, Solver, unwatched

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
    "warm_up",
]

# By import path, so that each solver's libraries load only when it is used.
SOLVERS = {
    "learned": "cgi_rig.solvers.iterative.learned:Learned",
    "vmp": "cgi_rig.solvers.iterative.vmp:Vmp",
    "gibbs": "cgi_rig.solvers.sampling.samplers:Gibbs",
    "correlation": "cgi_rig.solvers.baselines.ghost:Correlation",
    "dgi": "cgi_rig.solvers.baselines.ghost:Differential",
    "ngi": "cgi_rig.solvers.baselines.ghost:Normalised",
    "pinv": "cgi_rig.solvers.baselines.pinv:Pinv",
    "omp": "cgi_rig.solvers.baselines.omp:Omp",
    "bpdn": "cgi_rig.solvers.baselines.bpdn:Bpdn",
    "bcs": "cgi_rig.solvers.baselines.bcs:Bcs",
    "bcs-laplace": "cgi_rig.solvers.baselines.bcs:BcsLaplace",
    "cluss": "cgi_rig.solvers.sampling.samplers:Cluss",
    "tv": "cgi_rig.solvers.baselines.tv:TotalVariation",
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


@cache
def warm_up(name: str) -> None:
    """Load a solver's libraries, and load or compile its kernels."""
    patterns = make_patterns("random", 8, 48)
    make_solver(name).solve(
        Readings(patterns, np.sum(patterns[:, :3, :3], axis=(1, 2), dtype=float))
    )
