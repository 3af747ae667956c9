"""The pulse of light in a bit plane's slot, and what does not belong to it."""

import numpy as np
from scipy.linalg import orth

from cgi_calibration.signal import Array
from cgi_calibration.spikes import find_spikes
from cgi_rig.acquisition.schedule import BLACK


def pulse_train(binned: Array, white: Array) -> Array:
    """The shape of a white slot's light, with a mean of 1."""
    train = np.median(binned[white], axis=0) - np.median(binned[~white], axis=0)
    return np.asarray(train / train.mean()) if train.mean() > 0 else np.ones(binned.shape[1])


def own_shapes(train: Array) -> Array:
    """Orthonormal shapes that make up a slot's own light, even if it is slightly mistimed."""
    steps = np.diff(train, prepend=0, append=0)
    spanning = [np.ones_like(train), train, steps[1:], steps[:-1]]
    return np.asarray(orth(np.transpose(spanning), rcond=0.01))


def spiked_slots(binned: Array, slots: Array, train: Array, step_v: float, samples: float) -> Array:
    dark, spiked = np.median(binned[slots == BLACK], axis=0), np.empty(len(slots), dtype=bool)
    for alike in (slots < 0, slots >= 0):
        if alike.any():
            spiked[alike] = find_spikes(binned[alike] - dark, train, step_v, samples)
    return spiked
