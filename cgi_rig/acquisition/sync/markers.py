"""`markers` mode: finding the frames in the light alone, and keeping track of them."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from cgi_calibration import backlight
from cgi_calibration.alignment import MOST_CLOCK_ERROR
from cgi_calibration.bench_model import BenchModel, learn_bench
from cgi_calibration.hum import Hum, Light, hum_degree
from cgi_calibration.plateaus import aligned
from cgi_calibration.signal import Array, Signal
from cgi_calibration.timing import Grid, count_refreshes, fit_edges, fit_flips
from cgi_calibration.traits import traits_of
from cgi_rig.acquisition.report import MAX_LAG_S, Reason
from cgi_rig.acquisition.schedule import MARKER, WHITE, Block, LeadIn
from cgi_rig.acquisition.sync import lead_in as checks
from cgi_rig.acquisition.sync.holds import Holds
from cgi_rig.acquisition.sync.locator import (
    MOST_SLIPS,
    Levels,
    Located,
    Lock,
    Timeline,
    last_refreshes,
)
from cgi_rig.acquisition.sync.trace import CardTrace, Slots

_HUM_S = 0.5  # the shortest trace that hum is fitted to
_PROMPT = 8  # flips
_EDGES_KEPT, _FEW_EDGES = 12, 3
_STILL_SIGMAS, _LEAST_CHANGE, _AT_REST = 8.0, 0.0015, 0.1
_HUM_LEFT = 4e-4  # under a backlight's pulses, hum is known this well only near black frames
_PERIOD_TRUST = 20.0
_MISTIMED = 0.05  # of a frame
_ONE_EDGE = 0.25  # of a refresh; a slip between a marker's edges makes it half


class MarkerLocator:
    hold_s = 0.0
    _model: BenchModel

    def __init__(self, trace: CardTrace, period_s: float, *, greys: bool) -> None:
        self.trace, self._greys = trace, greys
        self._holds = Holds(trace.samples_in(period_s))
        self._grid, self._flip_period_s, self._lag_s = Grid(0.0, period_s), period_s, 0.0
        self._least_hold, self._hum, self._pulses_hz, self._bias = 1, Hum(), 0.0, 0.0
        self._edges: deque[tuple[int, float]] = deque(maxlen=_EDGES_KEPT)

    @property
    def lead_in(self) -> LeadIn:
        return LeadIn.for_markers(self._holds.hold, greys=self._greys)

    @property
    def satisfied(self) -> bool:
        return self._holds.settled

    @property
    def reach_s(self) -> float:
        return self._lag_s + (MOST_SLIPS + 4) * self._grid.period_s

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock | None:
        trace, flipped, hold = self.trace, fit_flips(flips_s), lead_in.hold
        late = int(count_refreshes(flips_s, flipped.period_s)[-1]) + 1 - len(flips_s)
        margin_s = 3 * flipped.period_s + MOST_CLOCK_ERROR * np.ptp(flips_s)
        trace.polarity = 1.0
        signal = trace.signal(flips_s[0] - margin_s, flips_s[-1] + MAX_LAG_S + margin_s)
        checks.check_clipping(trace.clipped(signal, flips_s, flipped.period_s), trace)
        lag_s = MAX_LAG_S + late * flipped.period_s
        model = learn_bench(signal, lead_in.as_known(), flipped, lag_s)
        if model and checks.is_no_fit(model, signal):
            model = None
        lock = self._adopt(model, lead_in, flipped, late, signal) if model else None
        disturbed = bool(late or (lock and (lock.slipped or lock.levels.spiked.sum() > 2)))
        still = not model and checks.stands_still(signal, flipped.period_s)
        if not still and self._holds.hear(hold, model, disturbed=disturbed):
            return lock
        if model and model.crosstalk > 3 * model.noise:
            raise checks.too_slow(hold * flipped.period_s)
        if model:
            raise checks.too_weak(trace, model.contrast, model.noise * model.contrast)
        raise checks.not_found(trace, float(signal.samples.mean()), still=still)

    def _adopt(
        self, model: BenchModel, lead_in: LeadIn, flipped: Grid, late: int, signal: Signal
    ) -> Lock:
        self._model, self._grid, self._least_hold = model, model.grid, lead_in.hold
        self._flip_period_s, self.trace.polarity = flipped.period_s, model.polarity
        self._hum, self._pulses_hz = (model.ungated or model).light.hum, model.pulses_hz or 0.0
        last = len(model.shown) - 1
        self._lag_s = float(model.grid.start_s(last) - flipped.start_s(model.shown[last] + late))
        self._edges.clear()
        shown = lead_in.frames[model.shown[model.rows] // lead_in.hold, 0]
        self._bias = 0.0
        if model.scans:  # a panel's edges are not quite those of its waveform
            first = np.argmax((sliding_window_view(shown, len(MARKER)) == MARKER).all(axis=1))
            marker = model.rows[first : first + len(MARKER)]
            self._bias = self._find_marker(model.light, marker, lead_in.hold, model.contrast) or 0.0
        levels = self._levels(model.light, signal, np.arange(len(model.shown)))
        slipped = np.count_nonzero(np.diff(model.shown) != 1) > late
        return Lock(
            levels.select(model.rows),
            shown,
            late_flips=late,
            slipped=bool(slipped),
            hum=self._hum,
            peak=float(np.quantile(np.abs(signal.samples), 0.98)),
            crosstalk=model.crosstalk,
            least_noise_v=_HUM_LEFT * self._hum.strongest()[1] * bool(model.pulses_hz),
            traits=traits_of(model, lead_in.as_known()),
        )

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located:
        counts = count_refreshes(flips_s, self._flip_period_s)
        flip_of = np.repeat(np.arange(len(counts)), np.diff(counts, append=counts[-1] + 1))
        frames, late = flip_of // block.hold, np.diff(flip_of, prepend=-1) == 0
        ends = last_refreshes(frames)
        # The clocks are tied at the last flip. The host only wakes late, so trust the promptest.
        last_flip_s = np.min((flips_s + self._flip_period_s * (counts[-1] - counts))[-_PROMPT:])
        first = self._grid.nearest(last_flip_s + self._lag_s) - counts[-1]
        refreshes = first + np.arange(-MOST_SLIPS, len(frames) + MOST_SLIPS)
        light, signal = self._light(refreshes, first + ends)

        markers: list[tuple[Array, int | None]] = []
        edges, tolerance = [], _MISTIMED * block.hold + 3 * self._model.noise
        for marker in block.markers:
            rows = MOST_SLIPS + ends[marker]
            if (found := self._find_marker(light, refreshes[rows], block.hold, contrast_v)) is None:
                continue
            # A slip inside a marker moves only one of its edges.
            clear = (
                abs(found - (shift := round(found))) < max(tolerance, _ONE_EDGE)
                or len(self._edges) < _FEW_EDGES
            )
            markers.append((rows + shift, shift if clear else None))
            refresh = refreshes[rows[1]]
            edges += [(refresh + shift, self._grid.start_s(refresh + found))] * clear
        mistimed = self._retime(edges)
        if markers:
            last_s = self._grid.start_s(first + counts[-1] + shift)
            self._lag_s = float(last_s - last_flip_s)
        lost = not edges or mistimed > tolerance
        timeline = Timeline(
            frames,
            late,
            tuple(markers),
            self._least_hold,
            self._still(light, refreshes, block.hold),
        )
        return Located(
            self._levels(light, signal, refreshes),
            (Reason.MISTIMED if markers else Reason.NO_MARKER) if lost else None,
            late_flips=int(np.count_nonzero(np.diff(counts)[len(MARKER) * block.hold - 1 :] > 1)),
            lost=lost,
            timeline=timeline,
            crosstalk=mistimed * (block.hold == len(self._model.readout.plateaus) == 1),
        )

    def _light(self, refreshes: Array, last_ones: Array) -> tuple[Light, Signal]:
        """Without hum or a backlight's pulses, and as it was sampled.

        Hum is fitted to the `last_ones` of each frame, in which a slow display has come to rest.
        """
        grid, model = self._grid, self._model
        if self._least_hold == 1:
            last_ones = np.arange(
                min(refreshes[0], refreshes[-1] - round(_HUM_S / grid.period_s)), refreshes[-1] + 1
            )
        first = min(refreshes[0], last_ones[0]) - model.readout.length - 2
        signal = self.trace.signal(*grid.start_s(np.array([first, refreshes[-1] + 3])))
        light, plain = Light(signal, self._hum), model.ungated or model
        gated = model.ungated or model.light.gate
        if self._hum.present or not gated:  # under pulses, faint hum cannot be measured
            starts_s = grid.start_s(last_ones) + plain.grid.origin_s - model.grid.origin_s
            degree = hum_degree(np.ptp(starts_s))
            light = light.refitted(starts_s, grid.period_s, plain.waveform.shapes, degree)
        self._hum = light.hum
        if gated:
            light, self._pulses_hz = backlight.gated(light, self._pulses_hz, grid.period_s)
        return light, signal

    def _find_marker(self, light: Light, ends: Array, hold: int, contrast_v: float) -> float | None:
        """By how many refreshes the light is late, for a marker whose frames end with these."""
        grid, white = self._grid, MARKER == WHITE
        around = ends + np.arange(-MOST_SLIPS, MOST_SLIPS + 1)[:, None]
        volts = self._model.readout.levels(light, grid.start_s(around.ravel() + 1), grid.period_s)
        shifts = [
            shift
            for shift, levels in enumerate(volts.reshape(around.shape), -MOST_SLIPS)
            if checks.is_marker(levels, white, contrast_v)
        ]
        if not shifts:
            return None
        # From the last refresh of its first frame to the end. What lies around it is not known.
        shift, first = min(shifts, key=abs), min(hold, 4)
        shares = np.repeat([np.nan, *white, np.nan], [4 - first, first, *np.diff(ends), 2])
        starts_s = grid.start_s(ends[0] + shift + np.arange(len(shares)) - 3)
        reach = 0.45 if hold == 1 else 1.5 + hold - self._least_hold
        late = self._model.waveform.lateness(
            light, starts_s, grid.period_s, shares, slice(3, -2), reach
        )
        return float(np.clip(shift + late - self._bias, -MOST_SLIPS - 0.45, MOST_SLIPS + 0.45))

    def _still(self, light: Light, refreshes: Array, hold: int) -> Array:
        """Which refreshes differ from the one before by no more than noise, or a panel's tail."""
        model, grid = self._model, self._grid
        halves = light.binned(grid.start_s(refreshes), grid.period_s, 2) / model.contrast
        change = np.abs(np.diff(halves, axis=0, prepend=halves[:1])).max(axis=1)
        noise = _STILL_SIGMAS * model.noise * np.sqrt(model.readout.length) + _LEAST_CHANGE
        return np.asarray(
            change < noise + _AT_REST * maximum_filter1d(change, hold + 1, origin=hold // 2)
        )

    def _retime(self, edges: list[tuple[int, Array]]) -> float:
        """Refit the grid to the latest markers. Returns by how many refreshes it misses these."""
        for refresh, time_s in edges:
            if not self._edges or refresh > self._edges[-1][0]:
                self._edges.append((int(refresh), float(time_s)))
        if not edges:
            return 0.0
        refreshes, times_s = np.array(self._edges).T
        self._grid = grid = fit_edges(refreshes, times_s, self._grid.period_s, _PERIOD_TRUST)
        return max(float(abs(time_s - grid.start_s(n))) for n, time_s in edges) / grid.period_s

    def _levels(self, light: Light, signal: Signal, refreshes: Array) -> Levels:
        """Those of frames that would end with each of these refreshes, which follow each other."""
        model, grid = self._model, self._grid
        if model.train is not None:
            grid = aligned(grid, light, refreshes, model.train)
        readout, starts_s, period_s = model.readout, grid.start_s(refreshes), grid.period_s
        volts = readout.levels(light, starts_s + period_s, period_s)
        binned = light.binned(starts_s, period_s, model.waveform.bins)
        spiked = model.waveform.spiked(
            binned, self.trace.step_v, varied=self._greys or model.scans or bool(model.pulses_hz)
        )
        clipped = self.trace.clipped(signal, starts_s, period_s) > 0
        # A level is spoilt by whatever its window or its corrections reach.
        beyond = int(readout.corrects and self._least_hold == 1)
        spiked, clipped = (
            np.convolve(flags, np.ones(readout.length + 2 * beyond))[beyond:][: len(flags)] > 0
            for flags in (spiked, clipped)
        )
        centres_s = readout.centres_s(starts_s + period_s, period_s)
        return Levels(Slots(centres_s, readout.length * period_s), volts, spiked, clipped)
