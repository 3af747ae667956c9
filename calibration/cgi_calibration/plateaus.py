"""The pulse train of a mirror display: its edges, and the level stretches between them."""

from collections.abc import Iterable

import numpy as np

from cgi_calibration.hum import Light
from cgi_calibration.readout import Readout
from cgi_calibration.signal import Array, bin_edges
from cgi_calibration.timing import Grid

_MOST_BINS = 1024
_LEAST_EDGE, _CLEAR_EDGE = 0.03, 8.0  # of the highest pulse, and times the usual step
_TIMING = 0.002  # of a refresh, by which the frames' times may be off
_LEAST_CLEAR = 0.2
_WIDEST_GAP = 0.4  # of a backlight's cycle
_FEW_EDGES, _FEW_BINS = 6, 48
_MOST_SHIFT = 0.02  # of a refresh


def pooled_train(light: Light, starts_s: Array, period_s: float) -> Array:
    """The mean light of some refreshes, in bins of about one sample."""
    bins = int(np.clip(light.signal.rate_hz * period_s, 4, _MOST_BINS))
    weights, areas = np.sum(light.weighed(bin_edges(starts_s, period_s, bins)), axis=1)
    return np.asarray(areas / weights)


def sharpened(grid: Grid, light: Light, refreshes: Array) -> Grid:
    """If these refreshes have a pulse train, the grid on which it has the same edges throughout."""
    train = pooled_train(light, grid.start_s(refreshes), grid.period_s)
    steps = np.abs(np.gradient(train))
    pulsed = len(train) > _FEW_BINS and np.sort(steps)[-_FEW_EDGES] > _CLEAR_EDGE * np.median(steps)
    return aligned(grid, light, refreshes, train) if pulsed else grid


def aligned(grid: Grid, light: Light, refreshes: Array, train: Array) -> Grid:
    """The grid on which the edges in both halves of these refreshes lie on those of a `train`.

    A backlight's pulses hide some edges in every frame, so the markers alone do not time it well.
    """
    reach, halves = int(np.ceil(_MOST_SHIFT * len(train))), np.array_split(refreshes, 2)
    late = []
    for half in halves:
        edges = np.gradient(pooled_train(light, grid.start_s(half), grid.period_s))
        fits = np.correlate(np.pad(edges, reach, "wrap"), np.gradient(train))
        weights = np.maximum(fits - fits.max() / 2, 0) + 1e-300
        late.append(np.average(np.arange(-reach, reach + 1), weights=weights) / len(train))
    slope, first = np.polyfit([half.mean() for half in halves], late, 1)
    return Grid(float(grid.start_s(first)), grid.period_s * (1 + slope))


def on_plateaus(
    light: Light, starts_s: Iterable[Array], period_s: float, cycle: float
) -> Readout | None:
    """A window that is clear of any edge, in each of several kinds of frame.

    A card takes points, and an edge falls anywhere between two, which is most of the noise of a
    mirror display. Patterns that are only on or off shine alike at all times, so any part will do.
    `cycle` is the share of a refresh between a backlight's pulses, or 0 without any.
    """
    trains = np.array([pooled_train(light, each, period_s) for each in starts_s])
    bins = trains.shape[1]
    steps = np.abs(np.roll(trains, 1, axis=1) - np.roll(trains, -1, axis=1))
    least = np.maximum(_LEAST_EDGE * np.ptp(trains), _CLEAR_EDGE * np.median(steps, axis=1))
    edges = (steps > least[:, None]).any(axis=0)
    edges |= np.minimum(np.arange(bins), np.arange(bins)[::-1]) <= cycle * bins
    clear = np.convolve(edges, np.ones(2 * round(_TIMING * bins) + 1), "same") == 0
    bounds = np.flatnonzero(np.diff(clear)).reshape(-1, 2) + 1
    if not bounds.size:
        return None
    heights = np.array([trains[:, first:end].mean(axis=1) for first, end in bounds])
    groups = np.argmax(np.abs(heights - heights[:, None]).max(axis=2) < least.max(), axis=1)
    kept = np.ones(len(groups), dtype=bool)
    for group in np.unique(groups) if cycle else ():  # a pulse must fall on it at any phase
        places = np.concatenate([np.arange(*bound) for bound in bounds[groups == group]])
        phases = np.sort(places / (bins * cycle) % 1)
        kept[groups == group] = np.diff(phases, append=phases[0] + 1).max() < _WIDEST_GAP
    if np.diff(bounds[kept]).sum() < _LEAST_CLEAR * bins:
        return None
    return Readout(
        plateaus=bounds[kept] / bins, alike=1.0 * (groups[kept, None] == np.unique(groups[kept]))
    )
