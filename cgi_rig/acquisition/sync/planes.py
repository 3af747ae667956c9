"""`trigger` mode: the trigger line gives the slots of the bit planes, and light numbers them."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cgi_calibration.hum import Hum, Light, hum_degree
from cgi_calibration.signal import Array, Signal
from cgi_calibration.timing import count_refreshes, find_boundary, find_pulses
from cgi_calibration.traits import Traits
from cgi_drivers.planes import PLANES, order_text
from cgi_rig.acquisition.report import MAX_LAG_S, Reason
from cgi_rig.acquisition.schedule import (
    BLACK,
    PLANE_MARKER,
    PLANE_PROBES,
    WHITE,
    Block,
    LeadIn,
)
from cgi_rig.acquisition.sync import lead_in as checks
from cgi_rig.acquisition.sync import triggers
from cgi_rig.acquisition.sync.levels import own_shapes, pulse_train, spiked_slots
from cgi_rig.acquisition.sync.locator import Levels, Located, Lock
from cgi_rig.acquisition.sync.trace import CardTrace, Slots
from cgi_rig.errors import BenchError

_BINS, _FINE_BINS = 16, 128
_HUM_S = 1.0
_MARKER_MISSES = 3  # planes that a spike may spoil


class PlaneLocator:
    hold_s, satisfied, lead_in = 0.0, True, LeadIn.for_planes()

    def __init__(self, trace: CardTrace, period_s: float, order: Sequence[int]) -> None:
        triggers.check_speed(trace.stream, period_s)
        self.trace, self._order = trace, order
        self._line = triggers.TriggerLine(0.0, period_s, period_s / PLANES)
        self._lag_s = self._settled_after_s = self._settled_for_s = 0.0
        self._train, self._hum = np.ones(_BINS), Hum()

    @property
    def reach_s(self) -> float:
        return self._lag_s + 4 * self._line.period_s

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock:
        flipped, frames = checks.as_refreshed(lead_in.frames, flips_s)
        trace, period_s, signs = self.trace, flipped.period_s, checks.signs_of(frames)
        # The projector may give no triggers until the first frame has reached it.
        steady = trace.signal(flips_s[0] + MAX_LAG_S, flips_s[-1], "sync")
        self._line = line = triggers.learn_line(steady, period_s)
        window_s = flips_s[0] - 2 * period_s, flips_s[-1] + MAX_LAG_S + 3 * period_s
        starts_s = find_pulses(trace.signal(*window_s, "sync"), line.threshold_v)[0]
        light = Light(trace.signal(*window_s))

        def volts(starts_s: Array) -> Array:
            return light.binned(starts_s.ravel(), line.slot_s, 1).reshape(starts_s.shape)

        first = round(PLANES * find_boundary(volts(_by_frame(starts_s)))) % PLANES
        starts_s = _by_frame(starts_s[first:])
        delay, match = checks.find_delay(volts(starts_s).mean(axis=1), signs)
        if match < 0:
            trace.polarity, light, match = -trace.polarity, Light(light.signal.times(-1)), -match
        starts_s = starts_s[delay : delay + len(frames)]
        self._lag_s = starts_s[0, 0] - flipped.origin_s

        plain = checks.far_from_probes(signs)
        white = checks.seen_white(volts(starts_s).mean(axis=1), signs)[plain]
        plain_s = starts_s[plain].ravel()
        checks.check_clipping(trace.clipped(light.signal, plain_s, line.slot_s), trace)
        train = pulse_train(
            light.binned(plain_s, line.slot_s, _FINE_BINS), np.repeat(white, PLANES)
        )
        self._train = train.reshape(_BINS, -1).mean(axis=1)
        light = self._refitted(light.signal, starts_s.ravel())
        dark_v, contrast_v = checks.check_contrast(volts(starts_s[plain, 0]), white, match, trace)
        lit = volts(starts_s) > dark_v + contrast_v / 2
        self._check_planes(frames, lit, uniform=np.mean(lit[plain] == white[:, None]) > 0.98)
        settled = triggers.settled_part(train, line.slot_s, trace.stream)
        self._settled_after_s, self._settled_for_s = settled

        # One slot a frame, since the lamp flickers from frame to frame.
        shown = np.where(white, WHITE, BLACK)
        levels = self._levels(light, starts_s[plain, 0], shown)
        slipped = not np.array_equal(white, signs[plain] > 0)
        peak = dark_v + contrast_v * float(self._train.max())
        late, traits = len(frames) - len(flips_s), Traits(inverted=trace.polarity < 0)
        return Lock(levels, shown, late, slipped, light.hum, abs(peak), traits=traits)

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located:
        line, due_s = self._line, flips_s + self._lag_s
        window_s = due_s[0] - 3 * line.period_s, due_s[-1] + 4 * line.period_s
        triggered_s = line.slot_starts(self.trace.signal(*window_s, "sync"))
        starts_s = (
            np.arange(*window_s, line.period_s / PLANES) if triggered_s is None else triggered_s
        )
        light = self._without_hum(window_s, starts_s)
        markers, lit = _find_markers(
            light.binned(starts_s, line.slot_s, 1)[:, 0], contrast_v / self._train.max()
        )

        # A marker may be up for longer, while the next block is planned: take its inner frame.
        late = (starts_s[markers] - due_s[[0, 1, -1], None]) / line.period_s
        opening, closing = markers[(late[0] > -1.5) & (late[1] < 0.5)], markers[abs(late[2]) < 1.5]
        first = opening[-1] if opening.size else np.searchsorted(starts_s, due_s[0])
        slots = np.minimum(first + np.arange(len(block.slots)), len(starts_s) - 1)
        reason = None
        if triggered_s is None:
            reason = Reason.TRIGGER
        elif not (opening.size and closing.size):
            reason = Reason.NO_MARKER
        elif list(markers[(markers > first) & (markers <= closing[0])]) != [slots[-PLANES]]:
            reason = Reason.WRONG_LENGTH
        elif not np.array_equal(lit[slots[::PLANES]], block.frames[:, 0] == WHITE):
            reason = Reason.COUNTER
        if closing.size:
            self._lag_s = float(starts_s[closing[0]] - flips_s[-1])

        late_flips = int(np.count_nonzero(np.diff(count_refreshes(flips_s[1:], line.period_s)) > 1))
        return Located(
            self._levels(light, starts_s[slots], block.slots),
            Reason.LATE_FLIP if reason and late_flips else reason,
            late_flips=late_flips,
            slips=int(bool(reason) and not late_flips),
            lost=not (opening.size or closing.size),
        )

    def _without_hum(self, window_s: tuple[float, float], starts_s: Array) -> Light:
        """Within slots hum shows only as a slope, so a short block borrows the trace before it."""
        if (earlier_s := window_s[1] - _HUM_S) < window_s[0]:
            more_s = self._line.slot_starts(self.trace.signal(earlier_s, window_s[1], "sync"))
            if more_s is not None:
                window_s, starts_s = (earlier_s, window_s[1]), more_s
        return self._refitted(self.trace.signal(*window_s), starts_s)

    def _refitted(self, signal: Signal, starts_s: Array) -> Light:
        shapes, degree = own_shapes(self._train), hum_degree(np.ptp(starts_s) / 3)
        light = Light(signal, self._hum).refitted(starts_s, self._line.slot_s, shapes, degree)
        self._hum = light.hum
        return light

    def _check_planes(self, frames: Array, lit: Array, *, uniform: bool) -> None:
        """Every plane has spelt out its number, which shows a wrong order or altered values."""
        bits = [lit[(frames == probe).all(axis=1)].mean(axis=0) > 0.5 for probe in PLANE_PROBES]
        seen = list(2 ** np.arange(len(bits)) @ np.array(bits))
        if not uniform or sorted(seen) != list(range(PLANES)):
            raise BenchError(
                "The bit planes do not reach the projector as they were drawn: send full-range "
                "RGB 4:4:4 at its native size, with colour profiles, night light, HDR and the "
                "graphics card's dithering off."
            )
        if seen != sorted(seen):
            order = order_text([self._order[slot] for slot in seen])
            raise BenchError(
                f'The projector does not show the planes in the order "{order_text(self._order)}": '
                f'set plane_order = "{order}" under [projector].'
            )

    def _levels(self, light: Light, starts_s: Array, slots: Array) -> Levels:
        # Until it has settled, the detector still shows some of the slot before.
        slot_s = self._line.slot_s
        own = slice(int(_BINS * self.trace.stream.settling_s / slot_s), None)
        binned = light.binned(starts_s, slot_s, _BINS)[:, own]
        samples = self.trace.samples_in(slot_s / _BINS)
        spiked = spiked_slots(binned, slots, self._train[own], self.trace.step_v, samples)
        spiked = np.convolve(spiked, np.ones(3), "same") > 0  # a spike can outlast a slot
        settled_s, width_s = starts_s + self._settled_after_s, self._settled_for_s
        volts = light.binned(settled_s, width_s, 1)[:, 0]
        clipped = self.trace.clipped(light.signal, starts_s, slot_s) > 0
        return Levels(Slots(settled_s + width_s / 2, width_s), volts, spiked, clipped)


def _by_frame(values: Array) -> Array:
    return values[: len(values) // PLANES * PLANES].reshape(-1, PLANES)


def _find_markers(volts: Array, contrast_v: float) -> tuple[Array, Array]:
    """Every slot at which a marker starts, and which slots are nearer white than black."""
    white = PLANE_MARKER == WHITE
    windows = sliding_window_view(volts, PLANES)
    rises_v = windows @ np.where(white, 1 / white.sum(), -1 / (~white).sum())
    hopeful = np.flatnonzero(rises_v > contrast_v / 2)
    dark_v = np.median(windows[hopeful][:, ~white], axis=1, keepdims=True)
    height_v = np.median(windows[hopeful][:, white], axis=1, keepdims=True) - dark_v
    misses = np.abs(windows[hopeful] - dark_v - height_v * white) > 0.2 * height_v
    found = misses.sum(axis=1) <= _MARKER_MISSES
    halfway_v = np.mean((dark_v + height_v / 2)[found]) if found.any() else np.inf
    return hopeful[found], volts > halfway_v
