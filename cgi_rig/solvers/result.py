"""What a solver returns, and what a solver is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.readings import Readings

OnProgress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1."""


def unwatched(share: float) -> None:
    """The `OnProgress` of work that nobody watches."""


@dataclass(frozen=True, eq=False)
class Result:
    """`image` is in bucket units per unit pattern value, so buckets ≈ patterns · image.

    `noise_std` is a bucket's noise, or None from a solver that has no noise model. `notes` are
    the assumptions that these readings forced on the solver.
    """

    image: Array = field(repr=False)
    readings: int
    noise_std: float | None = None
    notes: tuple[str, ...] = ()
    find_std: Callable[[], Array] | None = field(default=None, repr=False)

    @cached_property
    def std(self) -> Array | None:
        """Each pixel's posterior standard deviation, or None where the solver has no posterior."""
        return self.find_std() if self.find_std else None


class Solver(Protocol):
    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        """Reconstruct. A later call, with more readings, may carry on from this one."""
