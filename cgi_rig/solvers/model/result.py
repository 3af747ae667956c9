"""What a solver returns, and what a solver is."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings

OnProgress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1."""


def unwatched(share: float) -> None:
    """The `OnProgress` of work that nobody watches."""


@dataclass(frozen=True)
class Fit:
    """How readings left out of a solve correlate with their predictions, and what that shows."""

    correlation: float = math.nan
    has_image: bool | None = None
    why_unknown: str | None = None


@dataclass(frozen=True)
class Verdict:
    """All that there is to say of a result, as plain values."""

    quality: float
    has_image: bool | None
    noise_std: float | None
    set_aside: list[int]
    notes: tuple[str, ...]
    r_hat: float | None


@dataclass(frozen=True, eq=False)
class Result:
    """`image` is in bucket units per unit pattern value, so buckets ≈ patterns · image. It is
    (H, W), or (H, W, C) for several channels.

    `noise_std` is a bucket's noise, and `prediction_std` the solver's own idea of its error in
    predicting one; both are None without a noise model. `notes` are assumptions that the readings
    forced. `set_aside` are the rows taken for dropouts or spikes, and `readings` counts the others.
    The samplers add each pixel's `lit_probability`, and `r_hat`, which is near 1 if chains agree.
    """

    image: Array = field(repr=False)
    readings: int
    noise_std: float | None = None
    prediction_std: float | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    set_aside: Array = field(default_factory=lambda: np.empty(0, dtype=np.intp), repr=False)
    lit_probability: Array | None = field(default=None, repr=False)
    r_hat: float | None = field(default=None, repr=False)
    find_std: Callable[[], Array] | None = field(default=None, repr=False)
    find_fit: Callable[[], Fit] = field(default=Fit, repr=False)

    @cached_property
    def std(self) -> Array | None:
        """Each pixel's standard error, or None where the solver has no posterior."""
        return self.find_std() if self.find_std else None

    @property
    def quality(self) -> float:
        """How well readings left out of a solve are predicted: 1 is perfectly, and 0 not at all.

        NaN if there are too few readings to tell.
        """
        return self._fit.correlation

    @property
    def has_image(self) -> bool | None:
        """Whether they are predicted better than by chance, or None if too few to be sure."""
        return self._fit.has_image

    def verdict(self) -> Verdict:
        rows, notes = self.set_aside.tolist(), (*self.notes, *filter(None, [self._fit.why_unknown]))
        return Verdict(self.quality, self.has_image, self.noise_std, rows, notes, self.r_hat)

    @cached_property
    def _fit(self) -> Fit:
        return self.find_fit()


class Solver(Protocol):
    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        """Reconstruct. A later call, with more readings, may carry on from this one."""
