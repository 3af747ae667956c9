"""Finding the period and the edges of frames."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.signal import Array, Signal

_PLATEAU = 0.002
_CATCH_UP = 4  # flips


@dataclass(frozen=True)
class Grid:
    """Refresh n starts at `origin_s` + n·`period_s`."""

    origin_s: float
    period_s: float

    def start_s(self, refreshes: Array | float) -> Array:
        return np.asarray(self.origin_s + self.period_s * refreshes)

    def nearest(self, time_s: float) -> int:
        return round((time_s - self.origin_s) / self.period_s)


def count_refreshes(flips_s: Array, period_s: float) -> Array:
    """The refresh, counted from the first, at which each flip happened.

    A host that only wakes late is on time again for one of the next few. One that has missed a
    refresh stays late.
    """
    late = np.pad(flips_s / period_s - np.arange(len(flips_s)), (0, _CATCH_UP - 1), "edge")
    for_good = np.lib.stride_tricks.sliding_window_view(late, _CATCH_UP).min(axis=1)
    steps = 1 + np.maximum(np.rint(np.diff(for_good)), 0)
    return np.concatenate([[0], np.cumsum(steps)]).astype(np.int64)


def fit_flips(flips_s: Array) -> Grid:
    """The grid that flips lie on, although some are late by whole refreshes and all jitter."""
    gaps = np.diff(flips_s)
    period_s = float(gaps[gaps < 1.5 * np.quantile(gaps, 0.15)].mean())
    refreshes = count_refreshes(flips_s, period_s)
    # Theil and Sen's line: a host that stalls now and then must not tilt it.
    early, late = np.triu_indices(len(flips_s), len(flips_s) // 3)
    slopes = (flips_s[late] - flips_s[early]) / (refreshes[late] - refreshes[early])
    period_s = float(np.median(slopes))
    return Grid(float(np.median(flips_s - period_s * refreshes)), period_s)


def fit_edges(refreshes: Array, edges_s: Array, period_s: float, trust: float) -> Grid:
    """The grid through measured edges. `period_s` counts as edges `trust` refreshes apart would."""
    apart, later_s = refreshes - refreshes.mean(), edges_s - edges_s.mean()
    period_s = float((apart @ later_s + trust**2 * period_s) / (apart @ apart + trust**2))
    return Grid(float(edges_s.mean() - period_s * refreshes.mean()), period_s)


def find_boundary(binned: Array) -> float:
    """Where frames change, as a share of a period, in rows of one period of changing light.

    Windows that start there hold one frame each, so they differ the most. If the light pauses
    between frames, any start in the pause would do, and its middle is returned.
    """
    bins = binned.shape[1]
    area = np.concatenate([[0], np.cumsum(binned)])[:-1].reshape(-1, bins)
    contrast = np.sum(np.diff(area, 2, axis=0) ** 2, axis=0)
    best = int(contrast.argmax())
    around = np.roll(contrast, bins // 2 - best)
    plateau = np.flatnonzero(around >= (1 - _PLATEAU) * contrast[best])
    return float((best + plateau.mean() - bins // 2) / bins % 1)


def find_pulses(line: Signal, threshold_v: float) -> tuple[Array, Array]:
    """The start and the length of every whole pulse on a trigger line."""
    samples = line.samples
    before = np.flatnonzero(np.diff(samples > threshold_v))
    before = before[int(samples[0] > threshold_v) :]
    before = before[: len(before) // 2 * 2]
    past = (threshold_v - samples[before]) / (samples[before + 1] - samples[before])
    rises_s, falls_s = (line.start_s + (before + 0.5 + past) / line.rate_hz).reshape(-1, 2).T
    return rises_s, falls_s - rises_s
