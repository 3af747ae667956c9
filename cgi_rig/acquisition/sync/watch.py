"""A bench's vital signs, gathered from the black and white frames that a run shows anyway."""

from collections import deque
from dataclasses import replace

import numpy as np

from cgi_calibration import noise
from cgi_calibration.delays import SETTLING_TIME_CONSTANTS
from cgi_calibration.diagnosis import Vitals
from cgi_calibration.estimate import Estimate, mean_of
from cgi_rig.acquisition.sync.locator import Levels, Lock
from cgi_rig.patterns.source import Array

_RUNS_KEPT = 64
_POINTS_KEPT = 256
_POINTS_FOR_DRIFT = 5


class Watch:
    """`vitals` start with what the rig's settings say. Noise is given for a whole refresh."""

    def __init__(self, vitals: Vitals, period_s: float) -> None:
        self.vitals, self._period_s = vitals, period_s
        self._whites: deque[Array] = deque(maxlen=_RUNS_KEPT)
        self._blacks: deque[Array] = deque(maxlen=_RUNS_KEPT)
        self._heights: list[tuple[float, float]] = []

    def see_lead_in(self, lock: Lock, levels: Levels) -> None:
        white, black = (mean_of(levels.mended[alike]) for alike in (lock.white, ~lock.white))
        contrast = Estimate(white.value - black.value, white.uncertainty)
        hum_hz, hum = lock.hum.strongest()
        self.vitals = replace(
            self.vitals, contrast=contrast, peak=lock.peak, hum=Estimate(hum, 0.0), hum_hz=hum_hz
        )
        self.see_markers(levels, lock.white)
        if abs(levels.slots.width_s / self._period_s - 1) < 0.1:
            self._see_carry_over(levels, lock.white)
        if lock.half_sum is not None:
            doubt = noise.scatter(list(self._whites)).value / contrast.value
            self.vitals = replace(self.vitals, half_sum=Estimate(lock.half_sum, doubt))

    def see_markers(self, levels: Levels, white: Array) -> None:
        """Each stretch is taken once, although two blocks share a marker."""
        seen = self._heights and levels.slots.centres_s[0] <= self._heights[-1][0]
        if seen or white.all() or not white.any():
            return
        if (clipped := float(levels.clipped[white].mean())) > 0.5:
            self.vitals = replace(self.vitals, clipped=clipped)
        self._whites.append(levels.mended[white])
        self._blacks.append(levels.mended[~white])
        height = float(np.mean(self._whites[-1]) - np.mean(self._blacks[-1]))
        self._heights.append((float(levels.slots.centres_s.mean()), height))
        if len(self._heights) > _POINTS_KEPT:
            del self._heights[1::2]

        bright, dark = (noise.scatter(list(runs)) for runs in (self._whites, self._blacks))
        enough = len(self._heights) >= _POINTS_FOR_DRIFT
        self.vitals = replace(
            self.vitals,
            noise=dark.value * min(levels.slots.width_s / self._period_s, 1) ** 0.5,
            flicker=noise.flicker(bright, dark, self.vitals.contrast.value),
            drift=noise.drift(*np.transpose(self._heights)) if enough else None,
        )

    def _see_carry_over(self, levels: Levels, white: Array) -> None:
        """A slow detector leaves about half a time constant of white in the black that follows."""
        follows = (np.diff(levels.slots.centres_s) < 1.5 * self._period_s) & ~white[1:]
        lots = [levels.volts[1:][follows & (white[:-1] == before)] for before in (True, False)]
        if min(map(len, lots)) > 2:
            after_white, after_black = map(mean_of, lots)
            carried = replace(after_white, value=after_white.value - after_black.value)
            in_time = 2 * self._period_s * SETTLING_TIME_CONSTANTS / self.vitals.contrast.value
            slower = replace(
                self.vitals, settling_s=carried.widened(after_black.uncertainty).times(in_time)
            )
            self.vitals = slower if slower.is_slow else self.vitals

    def count(self, frames: int, late_flips: int, unseen_slips: int) -> None:
        before = self.vitals
        self.vitals = replace(
            before,
            frames=before.frames + frames,
            late_flips=before.late_flips + late_flips,
            unseen_slips=unseen_slips,
        )
