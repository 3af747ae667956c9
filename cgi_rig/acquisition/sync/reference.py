"""A second diode that sees the lamp alone, and so lets its flicker be divided out."""

from dataclasses import replace

import numpy as np

from cgi_rig.acquisition.schedule import BLACK, WHITE
from cgi_rig.acquisition.sync.locator import Levels, Lock
from cgi_rig.acquisition.sync.trace import CardTrace, Trace
from cgi_rig.errors import BenchError
from cgi_rig.patterns.source import Array

_MIN_STEPS = 100  # of the converter
_MAX_CROSSTALK = 0.02


class Reference:
    """Does nothing on a rig without one. `lamp` is the lamp's latest level over its first."""

    def __init__(self, trace: Trace) -> None:
        wired = "reference" in trace.stream.channels
        self._trace = trace if isinstance(trace, CardTrace) and wired else None
        self._first_v = 0.0
        self.lamp = 1.0

    def check(self, lock: Lock) -> None:
        if lock.traits.pulses_hz:  # its mean has their beat, which the light's levels are free of
            self._trace = None
        if self._trace is None:
            return
        volts = self._volts(lock.levels)
        level_v, limit_v = float(np.median(volts)), self._trace.stream.limit or np.inf
        if not _MIN_STEPS * self._trace.step_v < level_v < 0.7 * limit_v:
            raise BenchError(
                f"The diode on reference_channel reads {level_v:.2g} V: aim it at the lamp and set "
                f"its gain for a few volts, below {0.7 * limit_v:g}, or remove that setting."
            )
        white, black = (volts[lock.shown == slot] for slot in (WHITE, BLACK))
        step_v = abs(white.mean() - black.mean())
        if step_v > max(_MAX_CROSSTALK * level_v, float(white.std())):
            raise BenchError(
                f"The diode on reference_channel changes by {step_v / level_v:.0%} between black "
                "and white frames, but must see only the lamp: shade it from the patterns."
            )
        self._first_v = self._first_v or level_v

    def steady(self, levels: Levels, dark_v: float) -> Levels:
        """The levels that a lamp without flicker would have given."""
        if self._trace is None:
            return levels
        lamp = np.maximum(self._volts(levels) / self._first_v, 0.01)
        self.lamp = float(np.median(lamp))
        return replace(levels, volts=dark_v + (levels.volts - dark_v) / lamp)

    def _volts(self, levels: Levels) -> Array:
        assert self._trace
        return self._trace.means("reference", levels.slots)
