"""The dark level, the lamp's level and the noise, followed through the black and white frames."""

from collections import deque

import numpy as np

from cgi_calibration.signal import Array
from cgi_rig.acquisition.sync.locator import Levels

_POINTS_KEPT = 48
_NOISE_MEMORY = 128
_OUTLIER = 55.0  # times the median square: five standard deviations
_FEW = 4.0  # a variance from few values may be far too low
_JUMP_SIGMAS = 7.0
_SMALLEST_JUMP = 0.005  # of the contrast
_TRACKING_ERROR = 3e-5  # of a level: what straight lines miss of a lamp's curve


class _Track:
    """A slow level seen now and then through noise, with that noise measured along the way."""

    def __init__(self) -> None:
        self._points: deque[tuple[float, float, int]] = deque(maxlen=_POINTS_KEPT)
        self._squares: deque[float] = deque(maxlen=_NOISE_MEMORY)

    @property
    def variance(self) -> float:
        squares = np.array(self._squares)
        usual = squares[squares <= _OUTLIER * np.median(squares)]
        return float(usual.mean()) * (1 + _FEW / len(usual))

    @property
    def latest_s(self) -> float:
        return self._points[-1][0] if self._points else -np.inf

    def add(self, times_s: Array, volts: Array) -> None:
        self._points.append((float(times_s.mean()), float(volts.mean()), len(volts)))
        self._squares.extend(np.diff(volts) ** 2 / 2)

    def jumped(self, least_v: float) -> bool:
        """Whether the latest step is out of keeping with the noise, and with the steps before."""
        when, volts, _ = np.array(self._points).T
        rate = np.median(np.diff(volts) / np.diff(when))
        *earlier, latest = np.abs(np.diff(volts) - rate * np.diff(when))
        usual_v = max(np.sqrt(self.variance), np.median(earlier))
        return bool(latest > max(least_v, _JUMP_SIGMAS * usual_v))

    def at(self, times_s: Array) -> Array:
        """The line through as many of the latest points as one line can explain.

        A steady level is averaged for long, so that its flicker stays out of the readings, and a
        restless one is followed from marker to marker.
        """
        when, volts, weights = np.array(self._points)[::-1].T
        when, rise = when - when[0], volts - volts[0]
        sums = np.cumsum(weights * [when**0, when, rise, when**2, when * rise, rise**2], axis=1)
        mean_when, mean_rise = sums[1:3, 1:] / sums[0, 1:]
        spread = sums[3, 1:] - sums[1, 1:] * mean_when
        slope = (sums[4, 1:] - sums[1, 1:] * mean_rise) / spread
        misfit = sums[5, 1:] - sums[2, 1:] * mean_rise - slope**2 * spread
        spare = np.arange(len(slope))
        explained = (misfit <= self.variance * (spare + 4 * np.sqrt(2 * spare))) | (spare == 0)
        best = np.flatnonzero(explained)[-1]
        since_s = times_s - self.latest_s - mean_when[best]
        return np.asarray(volts[0] + mean_rise[best] + slope[best] * since_s)


class Baseline:
    """Turns volts into buckets: the dark level taken off, and scaled to the lamp at the start."""

    def __init__(self, step_v: float, white_bucket: float) -> None:
        self._step_v, self._samples = step_v, 0.0
        self._dark, self._white = _Track(), _Track()
        self.dark_v, self.contrast_v, self.white_bucket = 0.0, 0.0, white_bucket

    def restart(self, levels: Levels, white: Array, samples_a_level: float) -> None:
        """Begin anew from a lead-in. The buckets keep their scale."""
        self._dark, self._white, self._samples = _Track(), _Track(), samples_a_level
        for track, alike in ((self._dark, ~white), (self._white, white)):
            clean = alike & ~levels.spiked
            for part in np.array_split(np.flatnonzero(clean if clean.sum() >= 6 else alike), 3):
                track.add(levels.slots.centres_s[part], levels.volts[part])
        self.dark_v = float(np.median(levels.volts[~white]))
        self.contrast_v = float(np.median(levels.volts[white])) - self.dark_v
        self.white_bucket = self.white_bucket or self.contrast_v

    def add(self, levels: Levels, white: Array) -> bool:
        """Take in some black and white slots. Returns whether the light has jumped since the last.

        The marker that a block shares with the one before is not taken twice.
        """
        clean = ~(levels.spiked | levels.clipped)
        blacks, whites = clean & ~white, clean & white
        if not (blacks.any() and whites.any() and levels.slots.centres_s[0] > self._white.latest_s):
            return False
        self._dark.add(levels.slots.centres_s[blacks], levels.volts[blacks])
        self._white.add(levels.slots.centres_s[whites], levels.volts[whites])
        self.dark_v = float(levels.volts[blacks].mean())
        self.contrast_v = float(levels.volts[whites].mean()) - self.dark_v
        least_v = _SMALLEST_JUMP * self.contrast_v
        return self._dark.jumped(least_v) or self._white.jumped(least_v)

    def buckets(self, times_s: Array, volts: Array) -> tuple[Array, Array]:
        """Each frame's bucket, and its noise: the detector's, and flicker that grows with light."""
        dark_v = self._dark.at(times_s)
        contrast_v = np.maximum(self._white.at(times_s) - dark_v, self.contrast_v / 4)
        share = (volts - dark_v) / contrast_v
        dark_variance = self._dark.variance
        flicker_variance = max(self._white.variance - dark_variance, 0)
        # Averaging removes the converter's steps only where noise stirs them.
        stirring = dark_variance * self._samples / self._step_v**2 if self._step_v else 0.0
        rounding = self._step_v**2 / 12 * np.exp(-4 * np.pi**2 * stirring)
        variance = dark_variance + rounding + flicker_variance * share**2
        noise = np.hypot(np.sqrt(variance) / contrast_v, _TRACKING_ERROR * share)
        return self.white_bucket * share, self.white_bucket * noise
