"""With no vsync, or with a meter: each frame is held by the clock, and read once it has settled."""

from dataclasses import replace

import numpy as np

from cgi_calibration.estimate import MAD_TO_SIGMA
from cgi_calibration.traits import Traits
from cgi_rig.acquisition.report import MAX_LAG_S, Reason
from cgi_rig.acquisition.schedule import MARKER, WHITE, Block, LeadIn
from cgi_rig.acquisition.sync import lead_in as checks
from cgi_rig.acquisition.sync.locator import Levels, Located, Lock
from cgi_rig.acquisition.sync.trace import MeterTrace, Slots, Spans, Trace
from cgi_rig.errors import BenchError
from cgi_rig.patterns.source import Array

_SAFE_LAG_S = 0.1
_LAG_HEADROOM = 1.25
_JITTER_S = 0.005
_LAG_STEP_S = 0.002
_UNSTEADY_SIGMAS = 7.0
_UNSTEADY_SHARE = 0.002  # of the contrast


class HeldLocator:
    """A frame's level is the mean of the spans that lie between `wait` and `hold` after its flip.

    A span is one of a meter's readings, or one refresh of a card's samples. `lag_s` is the
    most that a calibration allows.
    """

    satisfied = True

    def __init__(
        self,
        trace: Trace,
        lead_in: LeadIn,
        period_s: float,
        integration_s: float,
        lag_s: float | None = None,
    ) -> None:
        self.trace, self.lead_in, self._period_s = trace, lead_in, period_s
        meter = trace.stream if isinstance(trace, MeterTrace) else None
        self._turn_s, stale_s = (meter.reading_s, meter.stale_s) if meter else (period_s, 0.0)
        self._spans_wanted = max(1, round(integration_s / self._turn_s))
        # Spans start when they will, so one more must fit than is used.
        self._window_s = (self._spans_wanted + 1.25) * self._turn_s + stale_s
        # A flip may just miss a refresh.
        self._margin_s = period_s + trace.stream.settling_s + _JITTER_S
        # A meter's readings time the light only coarsely, so they never shorten its wait.
        assumed_s = _SAFE_LAG_S if lag_s is None else _LAG_HEADROOM * lag_s
        self._least_s = assumed_s if meter else 0.0
        self._wait_s = assumed_s + self._margin_s

    @property
    def hold_s(self) -> float:
        return self._wait_s + self._window_s

    @property
    def reach_s(self) -> float:
        return self.hold_s + self._period_s

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock:
        signs, hold_s = checks.signs_of(lead_in.frames), self.hold_s
        spans = self.trace.spans(flips_s[0], flips_s[-1] + hold_s + MAX_LAG_S, self._period_s)
        lag_s, match = _find_lag(spans, flips_s, signs)
        if match < 0:
            self.trace.polarity *= -1
            spans, match = replace(spans, volts=-spans.volts), -match
        self._wait_s = max(_LAG_HEADROOM * lag_s, self._least_s) + self._margin_s
        # If the lag is longer than was allowed for, each frame's light also ends that much later.
        until_s = flips_s + hold_s + max(0.0, lag_s - self._margin_s)
        levels, clipped = self._levels(spans, flips_s + self._wait_s, until_s)
        plain = (signs != 0) & ~levels.spiked
        checks.check_clipping(clipped, self.trace)
        white = checks.seen_white(levels.volts, signs)
        checks.check_contrast(levels.volts[signs != 0], white[signs != 0], match, self.trace)
        if plain.sum() < 0.7 * len(plain) or np.any(white[plain] != (signs > 0)[plain]):
            raise BenchError(
                "The detector's readings come too irregularly to be matched with the frames: close "
                "other programs, or raise integration_ms under [sync]."
            )
        traits = Traits(inverted=self.trace.polarity < 0)
        return Lock(levels, lead_in.frames[:, 0], traits=traits)

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located:
        spans = self.trace.spans(flips_s[0], flips_s[-1] + self.reach_s, self._period_s)
        levels, _ = self._levels(spans, flips_s + self._wait_s, flips_s + self.hold_s)
        found = [
            levels.spiked[end].any()
            or checks.is_marker(levels.volts[end], MARKER == WHITE, contrast_v)
            for end in block.markers
        ]
        reason = None if all(found) else Reason.NO_MARKER
        if (
            np.median(spans.ends_s - spans.starts_s) > self._window_s / 2
            and levels.spiked.mean() > 0.25
        ):
            reason = Reason.SLOW_METER
        return Located(levels, reason, lost=not any(found))

    def _levels(self, spans: Spans, starts_s: Array, stops_s: Array) -> tuple[Levels, Array]:
        """A frame counts as spiked if its light was still changing, or if no span fitted it."""
        stops = np.searchsorted(spans.ends_s, stops_s, "right").clip(1)
        firsts = np.maximum(np.searchsorted(spans.starts_s, starts_s), stops - self._spans_wanted)
        missed = firsts >= stops
        used = [
            slice(min(first, stop - 1), stop) for first, stop in zip(firsts, stops, strict=True)
        ]
        volts = np.array([spans.volts[part].mean() for part in used])
        clipped = np.array([spans.clipped[part].mean() for part in used])

        # Brighter frames ripple more, so each frame is compared with the white ones too.
        ripple = np.array([np.ptp(spans.volts[part]) for part in used])
        usual = np.quantile(ripple, 0.75) / MAD_TO_SIGMA
        unsteady = ripple > _UNSTEADY_SIGMAS * usual + _UNSTEADY_SHARE * np.ptp(
            np.quantile(volts, [0.05, 0.95])
        )
        times_s = np.array([spans.starts_s[part][0] + spans.ends_s[part][-1] for part in used]) / 2
        slots = Slots(times_s, self._spans_wanted * self._turn_s)
        return Levels(slots, volts, missed | unsteady, clipped > 0), clipped


def _find_lag(spans: Spans, flips_s: Array, signs: Array) -> tuple[float, float]:
    """The lag at which the light fits the frames best, and how well, from −1 to 1."""
    lags_s = np.arange(0, MAX_LAG_S, _LAG_STEP_S)
    times_s = (spans.starts_s + spans.ends_s) / 2
    expected = signs[np.searchsorted(flips_s, times_s - lags_s[:, None]).clip(1) - 1]
    light = spans.volts - spans.volts.mean()
    expected = expected - expected.mean(axis=1, keepdims=True)
    fits = np.abs(expected @ light) / np.linalg.norm(expected, axis=1)
    lag_s = float(lags_s[fits >= 0.999 * fits.max()].mean())
    return lag_s, _match(spans, flips_s + lag_s, signs)


def _match(spans: Spans, lit_s: Array, signs: Array) -> float:
    """Whether the middle of each frame's light is on the right side of halfway."""
    middles_s = lit_s + np.median(np.diff(lit_s)) / 2
    volts = np.interp(middles_s, (spans.starts_s + spans.ends_s) / 2, spans.volts)
    return float(np.sign(volts - checks.midpoint(volts)) @ signs / np.abs(signs).sum())
