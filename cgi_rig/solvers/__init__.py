"""Patterns and buckets in, an image out. Solvers know nothing of devices or run files."""

import inspect
import pkgutil
from functools import cache, partial
from typing import Any

from cgi_rig import plugins
from cgi_rig.errors import InputError
from cgi_rig.patterns import make_patterns
from cgi_rig.readings import Readings, checked_readings
from cgi_rig.solvers.channels import ChannelByChannel
from cgi_rig.solvers.model.result import OnProgress, Result, Solver, unwatched

__all__ = [
    "DEFAULT_SOLVER",
    "SOLVERS",
    "OnProgress",
    "Readings",
    "Result",
    "Solver",
    "check_solver",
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


def make_solver(solver: plugins.Part = DEFAULT_SOLVER, /, **options: Any) -> Solver:
    """One of `SOLVERS` by its name, or a lab's own function."""
    if (name := plugins.name_of(solver)) not in SOLVERS:
        from cgi_rig.solvers.own import OwnSolver

        function = plugins.load("solver", solver, SOLVERS)
        return ChannelByChannel(partial(OwnSolver, name, function, options))
    kind = pkgutil.resolve_name(SOLVERS[name])
    known = inspect.signature(kind).parameters
    if unknown := sorted(options.keys() - known):
        raise InputError(
            f"The {name} solver has no option {unknown[0]!r}: "
            f"it takes {', '.join(known) or 'none'}."
        )
    return ChannelByChannel(partial(kind, **options))


def check_solver(solver: plugins.Part) -> None:
    """Refuse, before a run begins, a solver that another process could not load."""
    # The others need only what is always installed, and that is slow to import.
    if (name := plugins.name_of(solver)) not in SOLVERS or name == "gibbs":
        make_solver(solver)


def warm_up(solver: plugins.Part) -> None:
    """Load a solver's libraries, and load or compile its kernels."""
    if (name := plugins.name_of(solver)) in SOLVERS:  # a lab's own may not take made-up readings
        _solve_a_little(name)


@cache
def _solve_a_little(name: str) -> None:
    patterns = make_patterns("random", 8, 48)
    make_solver(name).solve(checked_readings(patterns, patterns[:, :3, :3].sum(axis=(1, 2))))
