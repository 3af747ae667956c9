"""Spikes, told from a frame's own light by their shape."""

import numpy as np

from cgi_calibration.signal import Array

_SIGMAS = 7.0
_EDGE_SLACK = 0.15  # of the step at a pulse's edge, which a small error in timing moves
_LEVEL_SLACK = 0.01
MAD_TO_SIGMA = 1.4826


def remove_spikes(
    binned: Array, pulse_train: Array, step: float, *, varied: bool = False
) -> tuple[Array, Array]:
    """Each frame's level without its spikes, and which frames had one.

    The rows are frames that should have much the same shape, with the dark level taken off.
    `pulse_train` has a mean of 1, and `step` is the detector's resolution. Grey patterns' shapes
    are `varied`.
    """
    lit = pulse_train > 0.5
    level = np.median(binned[:, lit] / pulse_train[lit], axis=1, keepdims=True)
    excess = binned - level * pulse_train
    excess -= np.median(excess, axis=0)
    spread = MAD_TO_SIGMA * np.median(np.abs(excess), axis=0)
    spread = np.maximum(spread, MAD_TO_SIGMA * np.median(np.abs(excess)))
    if varied:  # a spike is brief, while a pattern unlike the others differs all through its frame
        spread = np.maximum(spread, np.quantile(np.abs(excess), 0.75, axis=1, keepdims=True) / 1.5)

    steps = np.abs(np.diff(pulse_train, prepend=0, append=0))
    slack = _EDGE_SLACK * np.maximum(steps[:-1], steps[1:]) + _LEVEL_SLACK
    brightest = np.maximum(np.abs(level), np.quantile(np.abs(level), 0.75))
    spiked = np.abs(excess) > _SIGMAS * spread + slack * brightest + step
    # The ends of a spike can fall in the next bins and be too small to show there.
    touched = spiked.copy()
    touched[:, 1:] |= spiked[:, :-1]
    touched[:, :-1] |= spiked[:, 1:]
    return np.mean(binned - excess * touched, axis=1), spiked.any(axis=1)
