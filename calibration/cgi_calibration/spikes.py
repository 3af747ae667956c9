"""Spikes, told from a frame's own light by their shape."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from cgi_calibration.estimate import MAD_TO_SIGMA
from cgi_calibration.signal import Array

_SIGMAS = 7.0
_EDGE_SLACK = 0.15  # of the step at a pulse's edge, which a small error in timing moves
_FEW_SAMPLES = 2
_LEVEL_SLACK = 0.01


def find_spikes(binned: Array, pulse_train: Array, step: float, samples: float) -> Array:
    """Which rows have one. They should have much the same shape, with the dark level taken off.

    `pulse_train` has a mean of 1, and `step` is the detector's resolution. A bin has so many
    `samples`, and an edge may be one of them early or late.
    """
    lit = pulse_train > 0.5
    level = np.median(binned[:, lit] / pulse_train[lit], axis=1, keepdims=True)
    excess = binned - level * pulse_train
    excess -= np.median(excess, axis=0)
    spread = MAD_TO_SIGMA * np.median(np.abs(excess), axis=0)
    spread = np.maximum(spread, MAD_TO_SIGMA * np.median(np.abs(excess)))

    steps = np.abs(np.diff(pulse_train, prepend=0, append=0))
    steps = maximum_filter1d(steps, 1 + 2 * int(samples < _FEW_SAMPLES))
    slack = (_EDGE_SLACK + 1.5 / samples) * np.maximum(steps[:-1], steps[1:]) + _LEVEL_SLACK
    brightest = np.maximum(np.abs(level), np.quantile(np.abs(level), 0.75))
    spiked = np.abs(excess) > _SIGMAS * spread + slack * brightest + step
    return np.asarray(spiked.any(axis=1))
