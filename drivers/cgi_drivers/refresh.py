"""Finding out from a projector's flips whether they wait for its refresh, and how long that is."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

type _Times = NDArray[np.float64]

USUAL_REFRESH_HZ = 60.0
_SHORTEST_PERIOD_S = 1 / 520
_QUEUED_FLIPS = 3  # a graphics driver takes up to so many without waiting
_PROBE_S = 0.5
_LEAST_FLIPS = 12
_PRECISE = 5e-4  # of the period; a card's clock may be further off than this
_LEAST_REGULARITY = 7.0  # flips at random times pass it once in e⁷ ≈ 1000 tries


def vsync_period_s(flip: Callable[[], float], *, virtual: bool = False) -> float | None:
    """None without vsync. Asking for it proves nothing: only with it do flips keep to their grid
    when we dawdle between them. On a `virtual` clock, drawing takes no time to be mistaken for it.
    """
    for _ in range(_QUEUED_FLIPS):
        flip()
    brisk_s = _probe(flip, 0.0)
    if (gap_s := _usual_gap_s(brisk_s)) <= _SHORTEST_PERIOD_S:
        return None
    period_s, doubt_s = _fit_grid(brisk_s, gap_s)
    if virtual and doubt_s < _PRECISE * period_s:
        return period_s
    dawdling_s = _probe(flip, 0.0 if virtual else period_s / 3)
    regularity = len(dawdling_s) * abs(_phasors(dawdling_s, np.array([period_s]))[0]) ** 2
    # A coarse timer could stretch each pause to just one period, which would look regular.
    kept_pace = _usual_gap_s(dawdling_s) < 1.5 * period_s
    if not virtual and not (kept_pace and regularity > _LEAST_REGULARITY):
        return None
    return _fit_grid(np.concatenate([brisk_s, dawdling_s]), period_s)[0]


def _probe(flip: Callable[[], float], dawdle_s: float) -> _Times:
    """Half a second of flips, or only a few if they come faster than any refresh."""
    flips_s = [flip()]
    while len(flips_s) <= _LEAST_FLIPS or (
        (len(flips_s) - 1) * _SHORTEST_PERIOD_S < flips_s[-1] - flips_s[0] < _PROBE_S
    ):
        if dawdle_s:
            time.sleep(dawdle_s)
        flips_s.append(flip())
    return np.array(flips_s)


def _usual_gap_s(flips_s: _Times) -> float:
    return float(np.median(np.diff(flips_s)))


def _phasors(flips_s: _Times, periods_s: _Times) -> NDArray[np.complex128]:
    """The mean of exp(2πi·t/T) for each period T. Its size is 1 if the flips lie on such a grid."""
    turns = (flips_s - flips_s[0]) / periods_s[:, None]
    return np.asarray(np.exp(2j * np.pi * turns).mean(axis=1))


def _fit_grid(flips_s: _Times, about_s: float) -> tuple[float, float]:
    """The period and its uncertainty. A late flip does not move the grid, nor does a missed one."""
    periods_s = about_s * np.geomspace(0.8, 1.2, 6 * len(flips_s))
    phasors = _phasors(flips_s, periods_s)
    best = np.argmax(np.abs(phasors))
    since_s = flips_s - flips_s[0]
    turns = since_s / periods_s[best] - np.angle(phasors[best]) / (2 * np.pi)
    refreshes = np.rint(turns)
    # A flip halfway between two refreshes could belong to either, so it has no say.
    weights = np.cos(np.pi * (turns - refreshes)) ** 2
    (period_s, _), covariance = np.polyfit(refreshes, since_s, 1, w=weights, cov=True)
    return float(period_s), float(np.sqrt(covariance[0, 0]))
