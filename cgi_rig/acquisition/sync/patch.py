"""`patch` mode: the markers, and a second diode on a corner that blinks from frame to frame.

A block of the right length can only be shifted inside if a frame was repeated, and a repeat shows
as two frames with the same patch. So one bit of counter is enough.
"""

from dataclasses import replace

import numpy as np

from cgi_rig.acquisition.report import Reason
from cgi_rig.acquisition.schedule import Block, LeadIn
from cgi_rig.acquisition.sync.locator import Levels, Located, Lock
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.errors import BenchError
from cgi_rig.patterns.source import Array

_MIN_BLINK_SIGMAS = 10.0


class PatchLocator:
    hold_s = 0.0

    def __init__(self, markers: MarkerLocator) -> None:
        self.trace, self._markers = markers.trace, markers
        self._blink_v = 0.0

    @property
    def reach_s(self) -> float:
        return self._markers.reach_s

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock:
        lock = self._markers.lock(lead_in, flips_s)
        steps_v = np.abs(self._steps(lock.levels))
        self._blink_v = float(np.quantile(steps_v, 0.75))
        scatter_v = np.median(np.abs(steps_v - self._blink_v))
        if self._blink_v <= max(_MIN_BLINK_SIGMAS * scatter_v, self.trace.step_v):
            raise BenchError(
                "The diode on sync_channel does not see the blinking patch: put it in the top left "
                "corner of the projected picture, shade it from the patterns, and check its cable."
            )
        return lock

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located:
        located = self._markers.locate(block, flips_s, contrast_v)
        if located.reason:
            return located
        steps_v = self._steps(located.levels)[block.marker_frames - 1 : 1 - block.marker_frames]
        blinks_v = steps_v * np.resize([1, -1], len(steps_v)) * np.sign(steps_v[0])
        # The lamp may fade, but not to a tenth without the markers being lost.
        if blinks_v.min() > max(np.median(blinks_v) / 2, self._blink_v / 10):
            return located
        return replace(located, reason=Reason.COUNTER, slipped=True)

    def _steps(self, levels: Levels) -> Array:
        return np.diff(self.trace.means("sync", levels.slots))
