"""Where in the light the frames of a lead-in lie: their period, phase, lag and polarity."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cgi_calibration.hum import Light
from cgi_calibration.signal import Array
from cgi_calibration.slips import Evidence, lag_chances, normal
from cgi_calibration.timing import Grid, find_boundary

BLACK_KIND, WHITE_KIND = 0, 1
MOST_CLOCK_ERROR = 0.007
_CLOCK_ERRORS = np.linspace(-MOST_CLOCK_ERROR, MOST_CLOCK_ERROR, 29)
_FINE_BINS = 256
_LEAST_MATCH = 0.5
_MOST_SLIPS = 6
_FAR_OFF = 0.12  # of white


@dataclass(frozen=True, eq=False)
class KnownFrames:
    """For each refresh, its kind of frame, whether that is a uniform grey, and its likely share of
    white, and which of the half-frames it is, or −1. Each frame lasts `hold` of them.
    The patterns to come are `binary`, or have greys.
    """

    kinds: Array
    grey: Array
    guesses: Array
    halves: Array
    hold: int
    binary: bool


def alignments(
    light: Light, known: KnownFrames, flips: Grid, refreshes: Array
) -> Iterator[tuple[Grid, float, Array]]:
    """Sharp edges give the period whatever the frames are. Soft ones need their order too."""
    grids = [Grid(flips.origin_s, flips.period_s * (1 + error)) for error in _CLOCK_ERRORS]
    phases = np.arange(16)[:, None] / 16
    means = np.array([light.means(grid.start_s(refreshes + phases)) for grid in grids])
    sharpest = int(np.sum(np.diff(means) ** 2, axis=2).max(axis=1).argmax())
    likest = int(np.abs(_matches(means, known.guesses)).max(axis=(1, 2)).argmax())
    for grid in (grids[k] for k in dict.fromkeys([sharpest, likest])):
        fine = light.binned(grid.start_s(refreshes), grid.period_s, _FINE_BINS)
        phase = find_boundary(fine)
        levels = light.means(grid.start_s(refreshes + phase))
        matches = _matches(levels, known.guesses)
        delay = int(np.abs(matches).argmax())
        polarity = float(np.sign(matches[delay]))
        # A slip splits the frames between neighbouring delays.
        if (polarity * matches[max(delay - 1, 0) : delay + 2]).clip(0).sum() < _LEAST_MATCH:
            continue
        straight = np.arange(len(known.kinds))
        paths = [(delay, straight), *_slipped(polarity * levels, known, delay)]
        # A slip near either end spoils too few frames to tell against the straight path.
        for first, shown in paths[:: -1 if known.hold == 1 else 1]:
            yield (
                Grid(float(grid.start_s(refreshes[first] + phase)), grid.period_s),
                polarity,
                shown,
            )


def _matches(levels: Array, guesses: Array) -> Array:
    """The correlation at each delay, along the last axis."""
    windows = np.lib.stride_tricks.sliding_window_view(levels, len(guesses), axis=-1)
    centred = (guesses - guesses.mean()) / (guesses.std() * len(guesses))
    return np.asarray(windows @ centred / (windows.std(axis=-1) + 1e-300))


def _slipped(levels: Array, known: KnownFrames, delay: int) -> Iterator[tuple[int, Array]]:
    """Where the light began and what each refresh showed, if the display slipped on the way."""
    count = len(known.kinds)
    lags = np.arange(max(delay - _MOST_SLIPS, 0), min(delay + _MOST_SLIPS, len(levels) - count) + 1)
    frames = np.arange(len(levels))[:, None] - lags
    inside, frames = (frames >= 0) & (frames < count), frames.clip(0, count - 1)
    # What each frame should read, with its neighbours' light, by the third that fits best.
    around = np.column_stack([*(np.roll(known.guesses, k) for k in range(-1, 3)), np.ones(count)])
    fits = []
    for part in np.array_split(np.arange(count), 3):
        lag = lags[0] + int(
            _matches(
                levels[lags[0] + part[0] :][: len(part) + len(lags) - 1], known.guesses[part]
            ).argmax()
        )
        fit = np.linalg.lstsq(around[part], levels[part + lag])[0]
        fits.append((np.median(np.abs(around[part] @ fit - levels[part + lag])), fit))
    expected = around @ min(fits, key=lambda pair: pair[0])[1]
    white = np.ptp(expected) + 1e-300
    spread = white * np.where(known.kinds > WHITE_KIND, 0.25, 0.1)
    for _ in range(2):  # the first path tells what the halves and greys read
        density = normal(levels[:, None] - expected[frames], spread[frames], 1e-3 / white)
        density = np.where(inside, density, 0.5 / white)
        best = lag_chances(Evidence(density, density, density), 0.01).argmax(axis=1)
        path = np.arange(len(levels)) - lags[best]
        within = np.flatnonzero((path >= 0) & (path < count))
        if within.size <= count // 2:
            return
        misses, expected = _by_kind(levels[within], path[within], expected, known)
        spread = np.minimum(spread, 0.02 * white + 2 * np.quantile(np.abs(misses), 0.8))
    straight = _by_kind(levels[delay : delay + count], np.arange(count), expected, known)[0]
    if np.sum(np.abs(straight) > _FAR_OFF * white) > np.sum(np.abs(misses) > _FAR_OFF * white):
        yield int(within[0]), path[within[0] : within[-1] + 1]


def _by_kind(
    levels: Array, path: Array, expected: Array, known: KnownFrames
) -> tuple[Array, Array]:
    """What the levels miss, and what is expected, once each kind of frame has its usual level."""
    misses, kinds, expected = levels - expected[path], known.kinds[path], expected.copy()
    for kind in np.unique(kinds):
        expected[known.kinds == kind] += np.median(misses[kinds == kind])
    return levels - expected[path], expected
