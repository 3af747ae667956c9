"""The dark level, the lamp's level and the noise, followed through the black and white frames."""

from collections import deque

import numpy as np

from cgi_calibration.signal import Array

_POINTS_KEPT = 48
_NOISE_MEMORY = 128
_OUTLIER = 25.0  # times the variance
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
        return float(squares[squares <= _OUTLIER * 2.2 * np.median(squares)].mean())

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

    def __init__(self, step_v: float, samples_per_frame: float) -> None:
        self._step_v, self._samples = step_v, samples_per_frame
        self._dark, self._white = _Track(), _Track()
        self.contrast_v = 0.0
        self.white_bucket = 0.0

    def restart(self, times_s: Array, volts: Array, white: Array) -> None:
        """Begin anew from a preamble. The buckets keep their scale."""
        self._dark, self._white = _Track(), _Track()
        for part in np.array_split(np.arange(len(volts)), 3):
            self.add(times_s[part], volts[part], white[part])
        self.white_bucket = self.white_bucket or self.contrast_v

    def add(self, times_s: Array, volts: Array, white: Array) -> None:
        """Take in a marker, unless it is the one that closed the block before."""
        if white.any() and not white.all() and times_s[0] > self._white.latest_s:
            self._dark.add(times_s[~white], volts[~white])
            self._white.add(times_s[white], volts[white])
            self.contrast_v = float(volts[white].mean() - volts[~white].mean())

    def jumped(self) -> bool:
        """Whether the light changed between the last two markers in a way that a line misses."""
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
        stirring = dark_variance * self._samples / self._step_v**2
        rounding = self._step_v**2 / 12 * np.exp(-4 * np.pi**2 * stirring)
        variance = dark_variance + rounding + flicker_variance * share**2
        noise = np.hypot(np.sqrt(variance) / contrast_v, _TRACKING_ERROR * share)
        return self.white_bucket * share, self.white_bucket * noise
