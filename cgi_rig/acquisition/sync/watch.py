"""A bench's vital signs, gathered from the black and white frames that a run shows anyway."""

from collections import deque
from dataclasses import replace

import numpy as np

from cgi_calibration import noise
from cgi_calibration.delays import SETTLING_TIME_CONSTANTS
from cgi_calibration.diagnosis import Vitals
from cgi_calibration.estimate import Estimate, mean_of
from cgi_rig.acquisition.schedule import BLACK, WHITE
from cgi_rig.acquisition.sync.locator import Levels, Lock
from cgi_rig.patterns.source import Array

_RUNS_KEPT = 64
_POINTS_KEPT = 256
_POINTS_FOR_DRIFT = 4
_ROUGH = 0.15
_TIE_S = 7e-4  # how well the two clocks can be compared


class Watch:
    """`vitals` start with what the rig's settings say. Noise is given for a whole refresh."""

    def __init__(self, vitals: Vitals, period_s: float) -> None:
        self.vitals, self._period_s = vitals, period_s
        self._whites: deque[Array] = deque(maxlen=_RUNS_KEPT)
        self._blacks: deque[Array] = deque(maxlen=_RUNS_KEPT)
        self._heights: list[tuple[float, float]] = []
        self._first_tie: tuple[float, float] | None = None

    def see_lead_in(self, lock: Lock, levels: Levels, half_sum: Estimate | None) -> None:
        white, black = (mean_of(levels.volts[lock.shown == slot]) for slot in (WHITE, BLACK))
        hum_hz, hum = lock.hum.strongest()
        self.vitals = replace(
            self.vitals,
            contrast=Estimate(white.value - black.value, white.uncertainty),
            peak=lock.peak,
            hum=Estimate(hum, 0.0),
            hum_hz=hum_hz,
            half_sum=half_sum,
            traits=lock.traits,
        )
        if (settling_s := SETTLING_TIME_CONSTANTS * lock.traits.fading_s) > self._period_s / 4:
            self.vitals = replace(self.vitals, settling_s=Estimate(settling_s, _ROUGH * settling_s))
        for seen in (self._whites, self._blacks, self._heights):
            seen.clear()
        plain = np.isin(lock.shown, (BLACK, WHITE)) & ~levels.spoilt
        self.see_block(levels.select(plain), lock.shown[plain] == WHITE)

    def see_block(self, levels: Levels, white: Array) -> None:
        """Its black and white slots."""
        if min(white.sum(), (~white).sum()) < 2:
            return
        self._whites.append(levels.volts[white])
        self._blacks.append(levels.volts[~white])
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

    def see_clocks(self, host_s: float, lead_s: float) -> None:
        """How far the host's clock is ahead of the detector's at some time."""
        first_s, first_lead_s = self._first_tie = self._first_tie or (host_s, lead_s)
        if host_s > first_s:
            error = Estimate(first_lead_s - lead_s, _TIE_S).times(1 / (host_s - first_s))
            self.vitals = replace(self.vitals, clock_error=error)

    def see_clipping(self, share_of_whites: float) -> None:
        if share_of_whites > 0.5:
            self.vitals = replace(self.vitals, clipped=share_of_whites)

    def count(self, frames: int, late_flips: int, unseen_slips: int) -> None:
        before = self.vitals
        self.vitals = replace(
            before,
            frames=before.frames + frames,
            late_flips=before.late_flips + late_flips,
            unseen_slips=before.unseen_slips + unseen_slips,
        )
