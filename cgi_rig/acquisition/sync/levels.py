"""From a stretch of trace to one level for each refresh, without hum or spikes."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.hum import Hum, fit_hum
from cgi_calibration.signal import Array, Signal, bin_edges
from cgi_calibration.spikes import remove_spikes
from cgi_calibration.timing import Grid
from cgi_rig.acquisition.schedule import BLACK

BINS = 32
FINE_BINS = 256


@dataclass(frozen=True)
class Levels:
    """One entry a frame. `volts` is the mean over the frame, and `mended` that without spikes."""

    times_s: Array
    volts: Array
    mended: Array
    spiked: Array
    clipped: Array


@dataclass(frozen=True)
class HumFree:
    signal: Signal
    hum: Hum

    @classmethod
    def fitted(cls, signal: Signal, grid: Grid, refreshes: Array, pulse_train: Array) -> "HumFree":
        edges_s = bin_edges(grid.start_s(refreshes), grid.period_s, BINS)
        return cls(signal, fit_hum(signal.means(edges_s), edges_s, coarse(pulse_train)))

    def binned(self, grid: Grid, refreshes: Array, bins: int) -> Array:
        edges_s = bin_edges(grid.start_s(refreshes), grid.period_s, bins)
        return np.asarray(self.signal.means(edges_s) - self.hum.means(edges_s))


def coarse(pulse_train: Array) -> Array:
    return np.asarray(pulse_train.reshape(BINS, -1).mean(axis=1))


def mend(binned: Array, frames: Array, pulse_train: Array, step_v: float) -> tuple[Array, Array]:
    """The frames' levels without spikes, and which had one.

    Patterns are judged apart from uniform frames, since greys have a pulse train of their own.
    """
    dark = np.median(binned[frames == BLACK], axis=0)
    mended, spiked = np.empty(len(frames)), np.empty(len(frames), dtype=bool)
    for alike in (frames < 0, frames >= 0):
        if alike.any():
            mended[alike], spiked[alike] = remove_spikes(
                binned[alike] - dark, coarse(pulse_train), step_v
            )
    return mended + dark.mean(), spiked
