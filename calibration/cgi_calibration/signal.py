"""A stretch of the detector's trace that can be averaged between any two times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def at_limit(samples: Array, limit: float | None) -> Array:
    """Which samples are at either end of a detector's range, if it has one."""
    return np.asarray(np.abs(samples) >= 0.998 * (limit or np.inf))


class Signal:
    """Sample i covers the time from `start_s` + i / `rate_hz` to the start of the next.

    `area_before` is the integral of all that came before the first.
    """

    def __init__(
        self, samples: Array, rate_hz: float, start_s: float = 0.0, area_before: float = 0.0
    ) -> None:
        self.samples, self.rate_hz, self.start_s = samples, rate_hz, start_s
        self.area_before = area_before
        self._running_sum = np.zeros(len(samples) + 1)
        np.cumsum(samples, out=self._running_sum[1:])

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.rate_hz

    def part(self, start_s: float, end_s: float) -> Signal:
        first, last = (max(round((t - self.start_s) * self.rate_hz), 0) for t in (start_s, end_s))
        return Signal(self.samples[first:last], self.rate_hz, self.start_s + first / self.rate_hz)

    def times(self, factor: float) -> Signal:
        return Signal(factor * self.samples, self.rate_hz, self.start_s, factor * self.area_before)

    def area(self, times_s: Array) -> Array:
        """The integral up to each time. The first and last samples stand for any beyond them."""
        position = (times_s - self.start_s) * self.rate_hz
        index = np.clip(position.astype(np.intp), 0, len(self.samples) - 1)
        within = self._running_sum[index] + (position - index) * self.samples[index]
        return np.asarray(self.area_before + within / self.rate_hz)

    def means(self, edges_s: Array) -> Array:
        """The mean between each edge and the next along the last axis, with parts of samples."""
        return np.asarray(np.diff(self.area(edges_s)) / np.diff(edges_s))


def bin_edges(starts_s: Array, length_s: float, bins: int) -> Array:
    """Edges that cut each of several stretches into equal bins, one stretch a row."""
    return np.asarray(starts_s[:, None] + np.arange(bins + 1) * (length_s / bins))
