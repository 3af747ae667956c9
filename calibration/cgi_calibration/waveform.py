"""The shape of a frame's light in time, by which frames are timed and spikes are found."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import orth

from cgi_calibration.estimate import MAD_TO_SIGMA
from cgi_calibration.hum import Light
from cgi_calibration.signal import Array

_LAGS = range(-1, 4)  # refreshes, in which a frame may add light to another's
_SHAPE_SHARE = 0.004  # of the strongest shape: any weaker one is taken for noise
_SCANS, _BEYOND_NOISE = 0.1, 2.0  # of a white frame's light, and times a chessboard's
_SPIKE_SIGMAS = 7.0
_LEAST_SPIKE = 0.02  # of white, in one bin


@dataclass(frozen=True, eq=False)
class Waveform:
    """`response[j]` is what a white frame adds to the bins of the refresh `_LAGS[j]` later.

    `shapes` are orthonormal columns that span the light of any refresh, and `misfit` is what they
    leave in each bin where black and white change. All but those are in the detector's unit.
    """

    response: Array
    shapes: Array
    misfit: Array

    @classmethod
    def fitted(cls, binned: Array, shares: Array, greys: Array, degree: int) -> Waveform:
        """To refreshes in rows, and the shares of white that they showed.

        `greys` has a column for each level that may have a pulse train of its own. Hum on a
        harmonic of the frame rate changes slowly, as a polynomial of this `degree`.
        """
        slow = legendre.legvander(np.linspace(-1, 1, len(shares)), degree)
        design = np.column_stack([_lagged(shares), greys, slow])
        weights = np.ones((len(shares), 1))
        for _ in range(3):  # so that a spike does not become a part of it
            fit = np.linalg.lstsq(weights * design, weights * binned)[0]
            misses = np.std(binned - design @ fit, axis=1, keepdims=True) + 1e-300
            weights = np.minimum(1, 2 * np.median(misses) / misses) ** 2
        own = fit[_LAGS.index(0)]
        mistimed = 0.05 * (np.roll(own, 1) - np.roll(own, -1))
        spanning = np.vstack([fit[: -1 - degree], mistimed, np.full_like(own, np.abs(own).max())])
        _, strengths, shapes = np.linalg.svd(spanning, full_matrices=False)
        doubt = np.median(misses) * np.sqrt(len(own) / len(shares)) * 6
        count = np.count_nonzero(strengths > max(_SHAPE_SHARE * strengths[0], doubt))
        shapes = shapes[: np.clip(count, 1, max(1, len(own) // 4))].T
        left = binned - binned @ shapes @ shapes.T
        return cls(fit[: len(_LAGS)], shapes, np.quantile(np.abs(left), 0.9, axis=0))

    @property
    def bins(self) -> int:
        return len(self.shapes)

    @property
    def peak(self) -> float:
        """The highest light of a white frame, above black."""
        return float(max(self.response.sum(axis=0).max(), self.response.max()))

    def fading_refreshes(self) -> float:
        """The time constant with which the light of a frame fades in the next but for noise."""
        after = self.response[_LAGS.index(1)]
        early, late = (half.sum() for half in np.array_split(after, 2))
        lingers = early > 0.01 * np.abs(self.response).sum() and 0 < late < early
        return float(0.5 / np.log(early / late)) if lingers else 0.0

    def lateness(
        self,
        light: Light,
        starts_s: Array,
        period_s: float,
        shares: Array,
        rows: slice,
        reach: float,
    ) -> float:
        """By how many refreshes, up to `reach`, some `rows` of the light come after `starts_s`.

        Shares that are not known are NaN.
        """
        unknown = np.eye(len(shares))[np.isnan(shares)]
        expected, *others = (
            (_lagged(each) @ self.response)[rows].ravel()
            for each in (np.nan_to_num(shares), *unknown)
        )
        slow = self.peak * np.linspace(-1, 1, len(expected)) ** np.arange(2)[:, None]
        beside = orth(np.column_stack([*slow, *others]), rcond=0.01)
        toward = expected - beside @ (expected @ beside)
        edges_s = starts_s[rows][0] + period_s / self.bins * np.arange(len(expected) + 1)
        best = 0.0
        for half, step in ((reach, 0.25 / self.bins), (0.3 / self.bins, 0.03 / self.bins)):
            trials = best + np.linspace(-half, half, 2 * round(half / step) + 1)
            seen = light.means(edges_s + period_s * trials[:, None])
            seen -= seen @ beside @ beside.T
            best = float(trials[np.argmax(seen @ toward / (np.linalg.norm(seen, axis=1) + 1e-300))])
        return best

    def spiked(self, binned: Array, least: float, *, varied: bool) -> Array:
        """Which refreshes have light of another shape than the rest. `least` is the resolution.

        Grey patterns' pulse trains are `varied`.
        """
        steps = np.pad(np.linalg.norm(np.diff(binned, axis=0), axis=1), 1)
        steps = np.minimum(np.maximum(steps[1:], steps[:-1]) / np.linalg.norm(self.response), 1)
        slack = 3 * self.misfit * steps[:, None] + _LEAST_SPIKE * self.peak + least
        fit = self.shapes @ self.shapes.T
        spiked = np.ones(len(binned), dtype=bool)
        # A frame is sound if it is like the lead-in's, or like most of those around it.
        for frames in (binned, binned - np.median(binned - binned @ fit, axis=0)):
            own = frames @ fit
            for _ in range(3):  # a spike's own bins must not bend the fit
                left = np.abs(frames - own)
                odd = left > 3 * np.quantile(left, 0.7, axis=1, keepdims=True)
                own = np.where(odd, own, frames) @ fit
            left = np.abs(frames - own)
            spread = np.maximum(np.median(left, axis=0), np.median(left)) * MAD_TO_SIGMA
            if frames is binned:  # most may differ from those, so only noise counts
                spread = np.quantile(np.median(left, axis=1), 0.1) * MAD_TO_SIGMA
            if varied:  # a spike is brief, while a pattern unlike the others differs all through
                spread = np.maximum(spread, np.quantile(left, 0.75, axis=1, keepdims=True) / 1.5)
            spiked &= (left > _SPIKE_SIGMAS * spread + slack).any(axis=1)
        return spiked


def changes_row_by_row(binned: Array, shares: Array, halves: Array) -> bool:
    """Two halves of the field then differ in when they shine. Those of a chessboard never do.

    `halves` says which half-frame each refresh showed, or is −1.
    """
    signs = [
        (halves // 2 == pair) * (1.0 - 2 * (halves % 2)) for pair in range(halves.max() // 2 + 1)
    ]
    if len(signs) < 2:
        return False
    design = np.hstack([*map(_lagged, [shares, *signs]), np.ones((len(shares), 1))])
    white, *others = np.linalg.lstsq(design, binned)[0][:-1].reshape(1 + len(signs), -1)
    chessboard, *apart = (
        np.linalg.norm(other - white * (other @ white) / (white @ white)) / np.linalg.norm(white)
        for other in others
    )
    return bool(max(apart) > max(_SCANS, _BEYOND_NOISE * chessboard) and chessboard < _SCANS)


def _lagged(shares: Array) -> Array:
    """A column for each refresh in which a frame may give light."""
    padded = np.pad(shares, (_LAGS[-1], -_LAGS[0]), "edge")
    return np.column_stack([padded[_LAGS[-1] - lag :][: len(shares)] for lag in _LAGS])
