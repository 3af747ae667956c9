"""Keeping track of the frames from marker to marker."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from cgi_calibration.signal import Array, bin_edges
from cgi_calibration.timing import count_refreshes, find_shift, fit_edges
from cgi_rig.acquisition.schedule import MARKER, WHITE
from cgi_rig.acquisition.sync.levels import BINS, FINE_BINS, HumFree, Levels, mend
from cgi_rig.acquisition.sync.lock import Lock
from cgi_rig.acquisition.sync.report import Reason
from cgi_rig.acquisition.sync.trace import Trace

_HUM_S = 0.5  # the shortest trace that hum is fitted to
_EDGES_KEPT = 12
_PERIOD_TRUST = 20.0
_SEARCH_BINS = FINE_BINS // 4
_MARKER_TOLERANCE = 0.3
_LAMP_CHANGE = 2.0


@dataclass(frozen=True)
class Located:
    """A block in the trace. With a `reason`, the levels are only the best guess.

    `opened` and `closed` say whether its markers were found, and `slipped` whether they were
    elsewhere than the flips say.
    """

    levels: Levels
    start_s: float
    end_s: float
    late_flips: int
    opened: bool
    closed: bool
    slipped: bool
    reason: Reason | None


class Follower:
    def __init__(self, trace: Trace, lock: Lock) -> None:
        self._trace, self._grid, self._train = trace, lock.grid, lock.pulse_train
        self._lag_s = lock.lag_s
        self._edges: deque[tuple[int, float]] = deque(maxlen=_EDGES_KEPT)

    @property
    def reach_s(self) -> float:
        return self._lag_s + 3 * self._grid.period_s

    def locate(self, frames: Array, flips_s: Array, contrast_v: float) -> Located:
        """Find a block's frames. Its flips are on the detector's clock."""
        period_s = self._grid.period_s
        counts = count_refreshes(flips_s, period_s)
        first_flip_s = float(np.median(flips_s - period_s * counts))
        refreshes = self._grid.nearest(first_flip_s + self._lag_s) + counts
        span = np.arange(refreshes[0] - 1, refreshes[-1] + 2)
        for_hum = np.arange(min(span[0], span[-1] - round(_HUM_S / period_s)), span[-1] + 1)
        signal = self._trace.signal(*self._grid.start_s(for_hum[[0, -1]] + [-1, 2]))
        light = HumFree.fitted(signal, self._grid, for_hum, self._train)

        rough = light.binned(self._grid, span, 1)[:, 0]
        markers = refreshes[: len(MARKER)], refreshes[-len(MARKER) :]
        opening, closing = (_find_marker(rough, at - span[0], contrast_v) for at in markers)
        for at, shift in zip(markers, (opening, closing), strict=True):
            if shift is not None and np.all(np.diff(at) == 1):
                self._add_edge(light, at + shift)
        found = [shift for shift in (opening, closing) if shift is not None] or [0]
        self._lag_s = float(self._grid.start_s(refreshes[0] + found[-1])) - first_flip_s

        # Each marker is read where it was found, even if the frames between cannot be trusted.
        refreshes = refreshes + found[0]
        refreshes[-len(MARKER) :] += found[-1] - found[0]
        starts_s = self._grid.start_s(refreshes)
        binned = light.binned(self._grid, refreshes, BINS)
        clipping = self._trace.clipping(signal).means(bin_edges(starts_s, period_s, 1))[:, 0]
        mended, spiked = mend(binned, frames, self._train, self._trace.step_v)

        held = np.diff(counts) > 1
        reason = None
        if held[len(MARKER) : len(frames) - len(MARKER)].any():
            reason = Reason.LATE_FLIP
        elif opening is None or closing is None:
            reason = Reason.NO_MARKER
        elif opening != closing:
            reason = Reason.WRONG_LENGTH
        return Located(
            Levels(starts_s + period_s / 2, binned.mean(axis=1), mended, spiked, clipping > 0),
            start_s=float(starts_s[0]),
            end_s=float(starts_s[-1]) + period_s,
            late_flips=int(held[len(MARKER) - 1 :].sum()),
            opened=opening is not None,
            closed=closing is not None,
            slipped=any(found),
            reason=reason,
        )

    def _add_edge(self, light: HumFree, marker: Array) -> None:
        """Time a marker against the pulse train, and refit the grid to the latest markers."""
        if self._edges and self._edges[-1][0] >= marker[0]:
            return
        shape = np.outer(np.where(MARKER == WHITE, 1, -1), self._train).ravel()
        margin = FINE_BINS // 2  # keeps the patterns on either side out of the comparison
        fine = light.binned(self._grid, marker, FINE_BINS).ravel()
        inner = fine[margin - _SEARCH_BINS : _SEARCH_BINS - margin]
        late = (find_shift(inner, shape[margin:-margin]) - _SEARCH_BINS) / FINE_BINS
        self._edges.append((int(marker[0]), float(self._grid.start_s(marker[0] + late))))
        refreshes, edges_s = np.array(self._edges).T
        self._grid = fit_edges(refreshes, edges_s, self._grid.period_s, _PERIOD_TRUST)


def _find_marker(volts: Array, places: Array, contrast_v: float) -> int | None:
    """By how many refreshes the light has the marker later than `places`: −1, 0 or 1."""
    expected = np.repeat(MARKER == WHITE, np.diff(places, append=places[-1] + 1))
    for shift in (0, -1, 1):
        if is_marker(volts[places[0] + shift : places[-1] + shift + 1], expected, contrast_v):
            return shift
    return None


def is_marker(volts: Array, white: Array, contrast_v: float) -> bool:
    height_v = volts[white].min() - volts[~white].max()
    unevenness_v = max(np.ptp(volts[white]), np.ptp(volts[~white]))
    return bool(
        contrast_v / _LAMP_CHANGE < height_v < contrast_v * _LAMP_CHANGE
        and unevenness_v < _MARKER_TOLERANCE * height_v
    )
