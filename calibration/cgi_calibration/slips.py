"""Which frame each refresh showed, on a display that may repeat or skip one.

The state of a refresh is how far it lags the schedule. A repeat raises that by one, and a skip
lowers it. A dropped frame is a repeat with a skip straight after it, so the state also remembers
whether the last step was a repeat. The chances come from the forward-backward algorithm.
"""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.signal import Array

_DROP_SHARE = 0.5  # of the repeats, after which the display catches up at once


@dataclass(frozen=True, eq=False)
class Evidence:
    """The probability density of each refresh's light (rows) at each lag (columns), if it
    `follows` the frame before its own, `repeats` its own, or comes after a `skip`.
    """

    follows: Array
    repeats: Array
    skips: Array


def lag_chances(evidence: Evidence, rate: Array | float) -> Array:
    """The chance of each lag at each refresh, given all of them and the `rate` of either slip."""
    count, lags = evidence.follows.shape
    same, later, sooner = (np.eye(lags, k=k) for k in (0, 1, -1))
    follows, repeats, skips = (e[:, None, :] for e in vars(evidence).values())
    rate = np.reshape(rate, (-1, 1, 1))
    repeats = rate * later * repeats
    steps = np.empty((count, 2 * lags, 2 * lags))
    steps[:, :lags, :lags] = same * follows + rate * sooner * skips
    steps[:, lags:, :lags] = (1 - _DROP_SHARE) * same * follows + _DROP_SHARE * sooner * skips
    steps[:, :lags, lags:] = steps[:, lags:, lags:] = repeats
    forward, backward = np.ones((2, count, 2 * lags))
    forward[0] = np.append(evidence.follows[0], np.zeros(lags))
    for n in range(1, count):
        forward[n] = forward[n - 1] @ steps[n] / forward[n - 1].max()
        backward[-1 - n] = steps[-n] @ backward[-n] / backward[-n].max()
    chances = (forward * backward).reshape(count, 2, lags).sum(axis=1) + 1e-300
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def normal(misses: Array, spread: Array | float, floor: float = 1e-12) -> Array:
    """A density that never quite vanishes, so that some path is always left."""
    return np.asarray(np.exp(-0.5 * (misses / spread) ** 2) / (2.507 * spread) + floor)
