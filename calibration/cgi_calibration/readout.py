"""How to read a frame's level from the trace, learned from frames whose content is known.

A level is the mean over a window of whole refreshes, which any pulse train fills alike. To that are
added only those corrections that the known frames ask for. Each but the last is the difference of
two stretches one refresh apart, so it is zero for a picture that stands still, whatever that is.
The last is the trace's integral, which gives back what AC coupling takes away.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from cgi_calibration.hum import Light
from cgi_calibration.signal import Array

# In refreshes from either end of the window. A slow detector needs short stretches at the ends.
_STRETCHES = np.array([-1, -0.5, -0.25, -0.125, 0, 0.125, 0.25, 0.5, 1])
_TAPS = len(_STRETCHES) - 1
_TAILS = [0, 2]  # those that serve for a panel, which rises and falls at two speeds
_AREA_POINTS = 16
_ASKED_FOR, _EXPECTED = 4.5, 3.0  # standard errors; a panel is known to have a tail
_NEGLIGIBLE = 4e-4  # of white
_WORTH_HAVING = 1.25  # the factor by which corrections must lower the error, all together
_STRAYS = 2
_KEPT_SHARE = 0.85  # of the frames; the others may have had a spike or a slip
_KEPT_SPREAD = 0.736  # the root mean square of that share of a normal distribution


@dataclass(frozen=True, eq=False)
class Readout:
    """The window is `length` refreshes, and ends `late` refreshes after the frame's last one does.

    `taps` weigh the differences. `droop_per_s` weighs the integral of the trace less `offset`, and
    is 2π times the corner of AC coupling. The mean is only over the `plateaus`, whose rows
    are a start and an end, as shares of the window. A column of `alike` marks some of equal light.
    The `gain` brings such a mean to the scale of one over the whole window.
    """

    length: int = 1
    late: float = 0.0
    taps: Array = field(default_factory=lambda: np.zeros(_TAPS))
    droop_per_s: float = 0.0
    offset: float = 0.0
    gain: float = 1.0
    plateaus: Array = field(default_factory=lambda: np.array([[0.0, 1.0]]))
    alike: Array = field(default_factory=lambda: np.ones((1, 1)))

    @property
    def corrects(self) -> bool:
        return bool(self.taps.any())

    def centres_s(self, ends_s: Array, period_s: float) -> Array:
        return np.asarray(ends_s + (self.late - self.length / 2) * period_s)

    def levels(self, light: Light, ends_s: Array, period_s: float) -> Array:
        """Of the frames whose last refreshes end at these times."""
        levels = self._mean(light, ends_s, period_s)
        if self.corrects:
            levels += self._differences(light, ends_s, period_s) @ self.taps
        if self.droop_per_s:
            ramp = self.offset * self.centres_s(ends_s, period_s)
            levels += self.droop_per_s * (self._area(light, ends_s, period_s) - ramp)
        return self.gain * levels

    def _mean(self, light: Light, ends_s: Array, period_s: float) -> Array:
        edges_s = ends_s[:, None, None] + period_s * (self.late + self.length * (self.plateaus - 1))
        weights, areas = (each[..., 0] @ self.alike for each in light.weighed(edges_s))
        return np.asarray(np.average(areas / weights, 1, np.diff(self.plateaus)[:, 0] @ self.alike))

    def _differences(self, light: Light, ends_s: Array, period_s: float) -> Array:
        """Those that reach before the window are taken at its start, and the others at its end."""
        firsts = self.late - np.where(_STRETCHES[:-1] < 0, self.length, 1)
        edges = firsts[:, None] + np.column_stack([_STRETCHES[:-1], _STRETCHES[1:]])
        edges_s = ends_s[:, None, None] + period_s * edges
        return np.asarray((light.means(edges_s + period_s) - light.means(edges_s))[..., 0])

    def _area(self, light: Light, ends_s: Array, period_s: float) -> Array:
        count = -(-_AREA_POINTS * self.length // len(self.plateaus))
        widths = np.diff(self.plateaus)
        points = self.plateaus[:, :1] + widths * (np.arange(count) + 0.5) / count
        times_s = ends_s[:, None, None] + period_s * (self.late + self.length * (points - 1))
        return np.asarray(np.average(light.area(times_s).mean(axis=2), 1, widths[:, 0]))


@dataclass(frozen=True, eq=False)
class Trial:
    """A readout, and how it did. `error` is what it misses a frame by, as a share of white.

    `shares` is each frame's true level from 0 to 1, as far as that can be told.
    """

    readout: Readout
    error: float
    shares: Array


def learn_readout(
    light: Light,
    ends_s: Array,
    period_s: float,
    kinds: Array,
    windows: Iterable[Readout],
    *,
    may_droop: bool = True,
    settling: int | None = None,
) -> Trial:
    """The best readout with one of these windows.

    Frames of one of the `kinds` must read alike: 0 is black, 1 is white, and others have any level.

    While a display changes row by row, what is left of the frame before depends on the row, so no
    correction holds. For such a one, give the refreshes that are left for `settling` after that.
    """
    trials = []
    for window in windows:
        taps = range(_TAPS) if settling is None else _TAILS * (settling > window.length)
        may_use = [*taps, *[_TAPS, _TAPS + 1] * may_droop]
        trials.append(
            _try(window, light, ends_s, period_s, kinds, may_use, scans=settling is not None)
        )
    # Errors from so few frames are rough, so of two that are alike take the window with more light.
    return min(trials, key=lambda trial: trial.error / trial.readout.length**0.2)


def _try(
    window: Readout,
    light: Light,
    ends_s: Array,
    period_s: float,
    kinds: Array,
    chosen: list[int],
    *,
    scans: bool,
) -> Trial:
    others = kinds[:, None] == np.unique(kinds[kinds > 1])
    columns = np.column_stack(
        [
            window._differences(light, ends_s, period_s),
            window._area(light, ends_s, period_s),
            ends_s,
            window._mean(light, ends_s, period_s),
            -1.0 * others,
        ]
    )
    # From one frame to the next, so that the lamp's wander is no part of the error.
    steps, wanted = np.diff(columns, axis=0), np.diff(1.0 * (kinds == 1))
    always = list(range(_TAPS + 2, columns.shape[1]))
    weights, error = _robust_fit(steps, wanted, always)[:2]
    while chosen and (scans or error > _NEGLIGIBLE):
        more, less, sigmas = _robust_fit(steps, wanted, chosen + always)
        sigmas[_TAPS + 1] = np.inf  # the offset goes with the integral
        if sigmas[weakest := min(chosen, key=sigmas.__getitem__)] > (
            _EXPECTED if scans else _ASKED_FOR
        ):
            if less * (1 if scans else _WORTH_HAVING) < error and more[_TAPS + 2] > 0:
                weights, error = more, less
            break
        chosen = [k for k in chosen if k != weakest and (k, weakest) != (_TAPS + 1, _TAPS)]

    if scans:  # the few frames that show a scan most are no strays
        misses = np.sort((wanted - steps @ weights) ** 2)[:-_STRAYS]
        error = max(error, float(np.sqrt(misses.mean() / 2)))
    gain = weights[_TAPS + 2] or 1e-30
    area, ramp = weights[_TAPS : _TAPS + 2] / gain
    readout = replace(
        window, taps=weights[:_TAPS] / gain, droop_per_s=area, offset=area and -ramp / area
    )
    shares = (kinds == 1) + others @ weights[_TAPS + 3 :]
    return Trial(readout, error if gain > 0 else np.inf, shares)


def _robust_fit(steps: Array, wanted: Array, used: list[int]) -> tuple[Array, float, Array]:
    """Each column's weight, the error of one frame, and each weight in standard errors."""
    scales = np.linalg.norm(steps[:, used], axis=0) + 1e-300
    design, kept = steps[:, used] / scales, np.ones(len(wanted), dtype=bool)
    for _ in range(4):
        inverse = np.linalg.inv(design[kept].T @ design[kept] + 1e-13 * np.eye(len(used)))
        fit = inverse @ (design[kept].T @ wanted[kept])
        misses = np.abs(wanted - design @ fit)
        best = np.sort(misses)[: round(_KEPT_SHARE * len(misses))]
        spread = np.sqrt(np.mean(best**2) / max(1 - len(used) / kept.sum(), 0.1)) / _KEPT_SPREAD
        before, kept = kept, misses <= max(3 * spread, best[-1])
        if np.array_equal(before, kept):
            break
    weights, sigmas = np.zeros((2, steps.shape[1]))
    weights[used] = fit / scales
    sigmas[used] = np.abs(fit) / (spread * np.sqrt(np.abs(np.diag(inverse))) + 1e-300)
    return weights, float(spread / np.sqrt(2)), sigmas
