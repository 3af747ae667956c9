"""`markers` mode: finding the frames in the light alone, and keeping track of them."""

from collections import deque
from dataclasses import replace

import numpy as np

from cgi_calibration.hum import Hum
from cgi_calibration.signal import Array
from cgi_calibration.timing import Grid, count_refreshes, find_boundary, find_shift, fit_edges
from cgi_rig.acquisition.report import MAX_LAG_S, Reason
from cgi_rig.acquisition.schedule import BLACK, GREYS, MARKER, WHITE, Block, LeadIn, uniform
from cgi_rig.acquisition.sync import lead_in as checks
from cgi_rig.acquisition.sync.levels import BINS, FINE_BINS, HumFree, coarse, mend, pulse_train
from cgi_rig.acquisition.sync.locator import Levels, Located, Lock
from cgi_rig.acquisition.sync.trace import CardTrace, Slots

_HUM_S = 0.5  # the shortest trace that hum is fitted to
_EDGES_KEPT = 12
_PERIOD_TRUST = 20.0
_SEARCH_BINS = FINE_BINS // 4


class MarkerLocator:
    hold_s = 0.0

    def __init__(self, trace: CardTrace) -> None:
        self.trace = trace
        self._grid, self._lag_s = Grid(0.0, 0.0), 0.0
        self._train = np.ones(FINE_BINS)
        self._greys = False
        self._edges: deque[tuple[int, float]] = deque(maxlen=_EDGES_KEPT)

    @property
    def reach_s(self) -> float:
        return self._lag_s + 3 * self._grid.period_s

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock:
        """Period from the flips, phase from the light's edges, and lag from its order of frames."""
        flipped, frames = checks.as_refreshed(lead_in.frames, flips_s)
        period_s, signs = flipped.period_s, checks.signs_of(frames)
        plain = checks.far_from_probes(signs)
        # Refresh 0 is the first whose light can hold the first frame, less one for a slip.
        refreshes = np.arange(len(frames) + int(MAX_LAG_S / period_s) + 2)
        earliest_s = flipped.start_s(refreshes - 1.5)
        signal = self.trace.signal(earliest_s[0], earliest_s[-1] + 2 * period_s)

        light = HumFree(signal, period_s, Hum())
        for _ in range(2):  # the hum is easier to fit once the frames are known, and the reverse
            starts_s = earliest_s + period_s * find_boundary(
                light.binned(earliest_s[2:], FINE_BINS)
            )
            delay, match = checks.find_delay(light.binned(starts_s, 1)[:, 0], signs)
            starts_s = starts_s[delay : delay + len(frames)]
            binned = light.binned(starts_s, FINE_BINS)
            white = checks.seen_white(binned.mean(axis=1), signs)[plain]
            self._train = pulse_train(binned[plain], white)
            light = HumFree.fitted(signal, period_s, starts_s, coarse(self._train))

        self._grid, self._lag_s = Grid(starts_s[0], period_s), starts_s[0] - flipped.origin_s
        self._greys = uniform(GREYS[0]) in frames
        self._edges.clear()
        checks.check_clipping(self.trace.clipped(signal, starts_s[plain], period_s), self.trace)
        levels = self._levels(light, starts_s[plain], np.where(white, WHITE, BLACK))
        dark_v, contrast_v = checks.check_contrast(levels.mended, white, match, self.trace)
        shares = (light.binned(starts_s, 1)[:, 0] - dark_v) / contrast_v
        return Lock(
            levels,
            white,
            late_flips=len(frames) - len(flips_s),
            slipped=not np.array_equal(white, signs[plain] > 0),
            gamma=checks.measure_gamma(shares, frames[:, 0]),
            half_sum=checks.measure_half_sum(shares, frames[:, 0]),
            hum=light.hum,
            peak=dark_v + contrast_v * float(coarse(self._train).max()),
        )

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located:
        period_s = self._grid.period_s
        counts = count_refreshes(flips_s, period_s)
        first_flip_s = float(np.median(flips_s - period_s * counts))
        refreshes = self._grid.nearest(first_flip_s + self._lag_s) + counts
        span = np.arange(refreshes[0] - 1, refreshes[-1] + 2)
        for_hum = np.arange(min(span[0], span[-1] - round(_HUM_S / period_s)), span[-1] + 1)
        signal = self.trace.signal(*self._grid.start_s(for_hum[[0, -1]] + [-1, 2]))
        light = HumFree.fitted(signal, period_s, self._grid.start_s(for_hum), coarse(self._train))

        rough = light.binned(self._grid.start_s(span), 1)[:, 0]
        ends = block.markers
        shifts = [_find_marker(rough, refreshes[end] - span[0], contrast_v) for end in ends]
        found = [(end, shift) for end, shift in zip(ends, shifts, strict=True) if shift is not None]
        for end, shift in found:
            self._add_edge(light, refreshes[end] + shift)
        first, last = (found[0][1], found[-1][1]) if found else (0, 0)
        self._lag_s = float(self._grid.start_s(refreshes[0] + last)) - first_flip_s

        # Each marker is read where it was found, even if the frames between cannot be trusted.
        refreshes += first
        refreshes[ends[1]] += last - first
        starts_s = self._grid.start_s(refreshes)
        late = np.diff(counts) > 1
        reason = None
        if late[len(MARKER) : ends[1][0]].any():
            reason = Reason.LATE_FLIP
        elif len(found) < len(ends):
            reason = Reason.NO_MARKER
        elif first != last:
            reason = Reason.WRONG_LENGTH
        return Located(
            self._levels(replace(light, length_s=self._grid.period_s), starts_s, block.slots),
            start_s=float(starts_s[0]),
            end_s=float(starts_s[-1]) + period_s,
            anchors=tuple(end for end, _ in found),
            reason=reason,
            late_flips=int(late[len(MARKER) - 1 :].sum()),
            slipped=bool(first or last),
            lost=not found,
        )

    def _levels(self, light: HumFree, starts_s: Array, slots: Array) -> Levels:
        binned, length_s = light.binned(starts_s, BINS), light.length_s
        mended, spiked = mend(
            binned, slots, coarse(self._train), self.trace.step_v, greys=self._greys
        )
        clipped = self.trace.clipped(light.signal, starts_s, length_s) > 0
        where = Slots(starts_s + length_s / 2, length_s)
        return Levels(where, binned.mean(axis=1), mended, spiked, clipped)

    def _add_edge(self, light: HumFree, marker: Array) -> None:
        """Time a marker against the pulse train, and refit the grid to the latest markers."""
        if np.any(np.diff(marker) > 1) or (self._edges and self._edges[-1][0] >= marker[0]):
            return
        shape = np.outer(np.where(MARKER == WHITE, 1, -1), self._train).ravel()
        margin = FINE_BINS // 2  # keeps the patterns on either side out of the comparison
        fine = light.binned(self._grid.start_s(marker), FINE_BINS).ravel()
        inner = fine[margin - _SEARCH_BINS : _SEARCH_BINS - margin]
        late = (find_shift(inner, shape[margin:-margin]) - _SEARCH_BINS) / FINE_BINS
        self._edges.append((int(marker[0]), float(self._grid.start_s(marker[0] + late))))
        refreshes, edges_s = np.array(self._edges).T
        self._grid = fit_edges(refreshes, edges_s, self._grid.period_s, _PERIOD_TRUST)


def _find_marker(volts: Array, places: Array, contrast_v: float) -> int | None:
    """By how many refreshes the light has the marker later than `places`: −1, 0 or 1."""
    white = np.repeat(MARKER == WHITE, np.diff(places, append=places[-1] + 1))
    for shift in (0, -1, 1):
        if checks.is_marker(volts[places[0] + shift : places[-1] + shift + 1], white, contrast_v):
            return shift
    return None
