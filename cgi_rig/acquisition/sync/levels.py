"""From a stretch of trace to bins within each slot, without hum, and levels without spikes."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.hum import Hum, fit_hum
from cgi_calibration.signal import Array, Signal, bin_edges
from cgi_calibration.spikes import remove_spikes
from cgi_rig.acquisition.schedule import BLACK

BINS = 32
FINE_BINS = 256


@dataclass(frozen=True)
class HumFree:
    """A signal made of slots that are each `length_s` long."""

    signal: Signal
    length_s: float
    hum: Hum

    @classmethod
    def fitted(cls, signal: Signal, length_s: float, starts_s: Array, train: Array) -> HumFree:
        edges_s = bin_edges(starts_s, length_s, len(train))
        return cls(signal, length_s, fit_hum(signal.means(edges_s), edges_s, train))

    def binned(self, starts_s: Array, bins: int) -> Array:
        edges_s = bin_edges(starts_s, self.length_s, bins)
        return np.asarray(self.signal.means(edges_s) - self.hum.means(edges_s))


def coarse(fine: Array, bins: int = BINS) -> Array:
    return np.asarray(fine.reshape(bins, -1).mean(axis=1))


def pulse_train(binned: Array, white: Array) -> Array:
    """The shape of a white slot's light, with a mean of 1."""
    train = np.median(binned[white], axis=0) - np.median(binned[~white], axis=0)
    return np.asarray(train / train.mean()) if train.mean() > 0 else np.ones(binned.shape[1])


def mend(
    binned: Array, slots: Array, train: Array, step_v: float, *, greys: bool
) -> tuple[Array, Array]:
    """The slots' levels without spikes, and which had one.

    Patterns are judged apart from uniform slots, since `greys` have a pulse train of their own.
    """
    dark = np.median(binned[slots == BLACK], axis=0)
    mended, spiked = np.empty(len(slots)), np.empty(len(slots), dtype=bool)
    for alike, varied in ((slots < 0, False), (slots >= 0, greys)):
        if alike.any():
            mended[alike], spiked[alike] = remove_spikes(
                binned[alike] - dark, train, step_v, varied=varied
            )
    return mended + dark.mean(), spiked
