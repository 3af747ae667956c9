"""The projector's trigger line, and the part of each slot that is worth reading."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.signal import Array, Signal
from cgi_calibration.timing import find_pulses
from cgi_drivers import CardStream
from cgi_drivers.planes import PLANES
from cgi_rig.errors import BenchError

_MIN_SLOT_SAMPLES = 12
_MIN_PULSE_SAMPLES = 2
_MIN_SETTLED_SAMPLES = 4
_MIN_SWING_V = 0.5
_FASTER = "raise rate_hz or use a faster card"


@dataclass(frozen=True)
class TriggerLine:
    threshold_v: float
    period_s: float
    slot_s: float

    def slot_starts(self, line: Signal) -> Array | None:
        """When each slot starts, or None unless every refresh has 24 triggers, evenly."""
        starts_s = find_pulses(line, self.threshold_v)[0]
        if len(starts_s) < (len(line.samples) / line.rate_hz / self.period_s - 1) * PLANES:
            return None
        errors_s = starts_s[PLANES:] - starts_s[:-PLANES] - self.period_s
        return starts_s if np.abs(errors_s).max() < self.slot_s / 4 else None


def check_speed(stream: CardStream, period_s: float) -> None:
    slot_s = period_s / PLANES
    if stream.rate_hz * slot_s < _MIN_SLOT_SAMPLES:
        raise BenchError(
            f"The card takes {stream.rate_hz:.0f} samples a second on each channel, and slots of "
            f"{1e6 * slot_s:.0f} µs need {_MIN_SLOT_SAMPLES / slot_s:.0f}: {_FASTER}, or use "
            'mode = "markers".'
        )


def learn_line(line: Signal, period_s: float) -> TriggerLine:
    """The trigger's level and spacing, if it is one that the card can follow."""
    low_v, high_v = np.quantile(line.samples, [0.002, 0.998])
    if high_v - low_v < _MIN_SWING_V:
        raise BenchError(
            f"The trigger line on sync_channel stays at {high_v:.2g} V: check its cable, put the "
            "projector in pattern mode, and leave some dark time between the patterns."
        )
    threshold_v = float(low_v + high_v) / 2
    starts_s, widths_s = find_pulses(line, threshold_v)
    pulses = len(starts_s) * period_s * line.rate_hz / len(line.samples)
    if len(starts_s) > 1:
        slot_s, width_s = float(np.median(np.diff(starts_s))), float(np.median(widths_s))
        if (briefest_s := min(width_s, slot_s - width_s)) * line.rate_hz < _MIN_PULSE_SAMPLES:
            raise BenchError(
                f"The trigger line's pulses or pauses last about {1e6 * briefest_s:.0f} µs, too "
                f"brief for {line.rate_hz:.0f} samples a second: lengthen them, or {_FASTER}."
            )
        if round(pulses) == PLANES:
            return TriggerLine(threshold_v, period_s, slot_s)
    raise BenchError(
        f"The trigger line gives {pulses:.1f} pulses a frame: set the projector to show {PLANES} "
        "one-bit patterns a frame with dark time between them, and wire its pattern trigger to "
        "sync_channel."
    )


def settled_part(train: Array, slot_s: float, stream: CardStream) -> tuple[float, float]:
    """How long after a trigger the detector has caught up with the light, and for how long."""
    lit_s = np.flatnonzero(train > 0.5 * train.max()) * slot_s / len(train)
    # The detector has delayed both halfway points by a tenth of its settling time.
    after_s = lit_s[0] + 0.9 * stream.settling_s + 1.5 / stream.rate_hz
    width_s = lit_s[-1] - 0.1 * stream.settling_s - 1 / stream.rate_hz - after_s
    if width_s * stream.rate_hz < _MIN_SETTLED_SAMPLES:
        raise BenchError(
            f"Each plane is lit for {1e6 * np.ptp(lit_s):.0f} µs, which leaves under "
            f"{_MIN_SETTLED_SAMPLES} samples once the detector has settled: lower gain_db, "
            f"lengthen the exposure, or {_FASTER}."
        )
    return float(after_s), float(width_s)
