"""`patch` mode: the markers, and a second diode on a corner that blinks from flip to flip.

A repeat and a skip each leave the patch as it was, so one bit of counter shows where they are.
"""

from dataclasses import replace

import numpy as np

from cgi_rig.acquisition.schedule import Block, LeadIn
from cgi_rig.acquisition.sync.locator import Located, Lock
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.acquisition.sync.trace import CardTrace, Slots
from cgi_rig.errors import BenchError
from cgi_rig.patterns.source import Array

_MIN_BLINK_SIGMAS = 10.0


class PatchLocator(MarkerLocator):
    def __init__(self, trace: CardTrace, period_s: float, *, greys: bool) -> None:
        super().__init__(trace, period_s, greys=greys)
        self._blink_v = 0.0

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock | None:
        if (lock := super().lock(lead_in, flips_s)) and self.satisfied:
            steps_v = self._steps(lock.levels.slots)
            self._blink_v = float(np.quantile(steps_v, 0.75))
            scatter_v = np.median(np.abs(steps_v - self._blink_v))
            if self._blink_v <= max(_MIN_BLINK_SIGMAS * scatter_v, self.trace.step_v):
                raise BenchError(
                    "The diode on sync_channel does not see the blinking patch: put it in the top "
                    "left corner of the projected picture, shade it from the patterns, and check "
                    "its cable."
                )
        return lock

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located:
        located = super().locate(block, flips_s, contrast_v)
        assert located.timeline
        steps_v = self._steps(located.levels.slots)
        # The lamp may fade, but not to a tenth without the markers being lost.
        blinked = steps_v > max(np.median(steps_v) / 2, self._blink_v / 10)
        return replace(located, timeline=replace(located.timeline, blinked=blinked))

    def _steps(self, slots: Slots) -> Array:
        """How far the patch has changed since the refresh before, in the last of each slot."""
        period_s = self._grid.period_s
        last_s = slots.centres_s + (slots.width_s - period_s) / 2
        now, before = (
            self.trace.means("sync", Slots(t, period_s)) for t in (last_s, last_s - period_s)
        )
        return np.abs(now - before)
