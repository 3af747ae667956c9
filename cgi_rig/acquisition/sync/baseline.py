"""The dark level, the lamp's level and the noise, followed through the black and white frames."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.estimate import Estimate, mean_of, usual
from cgi_calibration.signal import Array
from cgi_calibration.track import Track
from cgi_rig.acquisition.schedule import BLACK, DIM, MARKER, WHITE
from cgi_rig.acquisition.sync.locator import Levels, Lock

_JUMP_SIGMAS = 7.0
_SMALLEST_JUMP = 0.01  # of the contrast
_LEAST_NOISE = 1e-6  # of the contrast


@dataclass(frozen=True)
class Shares:
    """Levels from 0 for black to 1 for white, with two parts of their variance.

    Only `near` is left in the difference from a neighbour. `dark` and `lamp` are the doubts about
    those two levels, which neighbours share; the lamp's is for a level of 1.
    """

    values: Array
    near: Array
    dark: Array
    lamp: Array


class Baseline:
    """`white_bucket` is the bucket of a white frame, with the lamp as it was at the start."""

    _dark: Track
    _lamp: Track

    def __init__(self, step_v: float, white_bucket: float) -> None:
        self._step_v, self._apart_s, self._jumped = step_v, 0.0, False
        self.dark_v, self.contrast_v, self.white_bucket = 0.0, 0.0, white_bucket
        self._dims: list[float] = []

    def restart(self, levels: Levels, lock: Lock, samples_a_level: float) -> None:
        """Begin anew from a lead-in. The buckets keep their scale."""
        times_s, volts, slots = levels.slots.centres_s, levels.volts, lock.shown
        blacks, whites = (_usual_ones(levels, slots == slot) for slot in (BLACK, WHITE))
        self.dark_v = float(np.median(volts[blacks]))
        self.contrast_v = float(np.median(volts[whites])) - self.dark_v
        self.white_bucket = self.white_bucket or self.contrast_v
        self._apart_s = float(np.diff(times_s).min())
        # Averaging removes the converter's steps only where noise stirs them.
        stirring = np.var(volts[blacks]) * samples_a_level / (self._step_v**2 or 1.0)
        rounding = self._step_v * np.exp(-2 * np.pi**2 * stirring) / np.sqrt(12)
        least = max(rounding, lock.least_noise_v, _LEAST_NOISE * self.contrast_v)
        self._dark = Track(times_s[blacks], volts[blacks], least)
        self._lamp = Track(
            times_s[whites], volts[whites] - self._dark.at(times_s[whites])[0], least
        )
        self._dims = []
        self._see_dims(levels.select((slots == DIM) & ~levels.spoilt))

    @property
    def dim(self) -> Estimate | None:
        """A dimmed white's share of the light."""
        return mean_of(np.array(self._dims)) if len(self._dims) > 2 else None

    def near_noise(self, shares: Array) -> Array:
        dark, lamp = (track.near_variance(self._apart_s) for track in (self._dark, self._lamp))
        return np.asarray(np.sqrt(dark + max(lamp - dark, 0) * shares**2) / self.contrast_v)

    def follow(self, levels: Levels, slots: Array) -> Array:
        """Take in uniform frames. Returns which of them were not as the earlier ones foretold."""
        shares = self.shares(levels)
        misses = shares.values - (slots == WHITE)
        spreads = np.sqrt(shares.near + shares.dark + shares.lamp * (slots == WHITE))
        odd = (np.abs(misses) > np.maximum(_JUMP_SIGMAS * spreads, _SMALLEST_JUMP)) & (slots != DIM)
        self._add(levels.select(~odd), slots[~odd], jump=False)
        if not odd.any():
            self._see_dims(levels.select(slots == DIM))
            self._jumped &= len(slots) <= len(MARKER)
        return np.asarray(odd)

    def go_on_from(self, levels: Levels, slots: Array) -> None:
        """A marker after a jump. A second jump at once says that the light is restless."""
        self._add(levels, slots, jump=not self._jumped)
        self._jumped = True

    def shares(self, levels: Levels) -> Shares:
        times_s = levels.slots.centres_s
        (dark_v, dark), (contrast_v, lamp) = self._dark.at(times_s), self._lamp.at(times_s)
        contrast_v = np.maximum(contrast_v, self.contrast_v / 4)
        values = (levels.volts - dark_v) / contrast_v
        dark, lamp = (
            np.maximum(variance - track.near_variance(self._apart_s), 0) / contrast_v**2
            for variance, track in ((dark, self._dark), (lamp, self._lamp))
        )
        return Shares(values, self.near_noise(values) ** 2, dark, lamp)

    def _add(self, levels: Levels, slots: Array, *, jump: bool) -> None:
        times_s, volts = levels.slots.centres_s, levels.volts
        for track, slot in ((self._dark, BLACK), (self._lamp, WHITE)):
            # The marker that a block shares with the one before is not taken twice.
            if (alike := (slots == slot) & (times_s > track.latest_s + self._apart_s / 2)).any():
                values = volts[alike] - (track is self._lamp) * self._dark.at(times_s[alike])[0]
                by = np.mean(values - track.at(times_s[alike])[0]) if jump else 0.0
                track.add(times_s[alike], values, after_jump_by=float(by))
        self.dark_v, self.contrast_v = (
            float(track.at(np.array([track.latest_s]))[0][0]) for track in (self._dark, self._lamp)
        )

    def _see_dims(self, levels: Levels) -> None:
        self._dims = [*self._dims, *self.shares(levels).values][-1000:]


def _usual_ones(levels: Levels, alike: Array) -> Array:
    clean = np.flatnonzero(alike & ~levels.spoilt)
    rows = clean if len(clean) >= 6 else np.flatnonzero(alike)
    return np.asarray(rows[usual(levels.volts[rows])])
