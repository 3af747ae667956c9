"""Stimuli and the light that they gave, on one clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from cgi_calibration.estimate import fit_line, mean_of
from cgi_calibration.signal import Array, Signal
from cgi_calibration.stimuli import LONGEST_LAG_S, MAINS_PERIODS_S, Kind, Stimulus, Timing

_LAG_STEP_S = 1e-3
_TIE_PARTS = 8


def to_card_clock(host_s: Array, arrivals_s: Array, taken_s: Array) -> Array:
    """Host times on the card's clock, from when chunks arrived and when they had been taken.

    A chunk is only ever late, so the line goes through the promptest in each part of the record.
    """
    leads_s = arrivals_s - taken_s
    parts = np.array_split(np.arange(len(leads_s)), min(_TIE_PARTS, len(leads_s)))
    since_s, slope = arrivals_s - arrivals_s[0], 0.0
    for _ in range(3):
        best = [part[np.argmin((leads_s - slope * since_s)[part])] for part in parts]
        slope = fit_line(since_s[best], leads_s[best])[1].value
    lead_s = np.min(leads_s - slope * since_s)
    return np.asarray(host_s - lead_s - slope * (host_s - arrivals_s[0]))


@dataclass(frozen=True, eq=False)
class Recording:
    """Stimulus k was on the screen from `edges_s[k]` to the next. `flips_s` are all the flips.

    `light` is the `raw` trace, but for what has been restored.
    """

    stimuli: Sequence[Stimulus]
    edges_s: Array
    flips_s: Array
    timing: Timing
    light: Signal
    raw: Signal
    limit: float | None
    others: Mapping[str, Signal]
    """The card's other channels."""

    def upside_down(self) -> Recording:
        return replace(self, light=self.light.times(-1))

    def without_droop(self, coupling_hz: float) -> Recording:
        """With what AC coupling took away given back. Black frames say where zero then is."""
        light, centred = self.light, self.light.samples - self.light.samples.mean()
        samples = (
            centred + 2 * np.pi * coupling_hz * (np.cumsum(centred) - centred / 2) / light.rate_hz
        )
        rough = replace(self, light=Signal(samples, light.rate_hz, light.start_s))
        blacks = np.sort([*self.blacks, self.where(Kind.DARK)[-1]])
        times_s = light.start_s + np.arange(len(samples)) / light.rate_hz
        dark = np.interp(times_s, rough.times_s(blacks), rough.levels(blacks))
        return replace(self, light=Signal(samples - dark, light.rate_hz, light.start_s))

    def where(self, kind: Kind, index: int | None = None) -> Array:
        return np.flatnonzero([s.kind == kind and index in (None, s.index) for s in self.stimuli])

    def indices(self, chosen: Array) -> Array:
        return np.array([self.stimuli[k].index for k in chosen], dtype=int)

    @cached_property
    def delay_s(self) -> float:
        """The delay at which the steps match the light best: the lag, to a few milliseconds."""
        steps = self.where(Kind.STEP)
        edges_s = self.edges_s[steps[0] : steps[-1] + 2]
        delays_s = np.arange(-self.timing.period_s / 2, LONGEST_LAG_S, _LAG_STEP_S)
        lengths_s, white = np.diff(edges_s), self.indices(steps)
        weights = lengths_s * (white - np.average(white, weights=lengths_s))
        return float(
            delays_s[np.abs(self.light.means(edges_s + delays_s[:, None]) @ weights).argmax()]
        )

    def settled(self, chosen: Array, guard_s: float | None = None) -> tuple[Array, Array]:
        """From when to when the light is surely that of these stimuli: whole refreshes."""
        period_s = self.timing.period_s
        starts_s, ends_s = (
            self.edges_s[chosen] + self.delay_s + self.timing.settling_s,
            self.edges_s[chosen + 1] + self.delay_s,
        )
        ends_s = np.minimum(ends_s, self.light.end_s)
        room_s = ends_s - starts_s - 2 * (self.timing.guard_s if guard_s is None else guard_s)
        half_s = np.maximum(np.floor(room_s / period_s + 0.02), 1) * period_s / 2
        return (starts_s + ends_s) / 2 - half_s, (starts_s + ends_s) / 2 + half_s

    def levels(self, chosen: Array) -> Array:
        """The mean light of each, without hum."""
        return self._humless.means(np.column_stack(self.settled(chosen)))[:, 0]

    def times_s(self, chosen: Array) -> Array:
        return np.asarray(np.mean(self.settled(chosen), axis=0))

    def frames(self, chosen: Array) -> list[Array]:
        """For each stimulus, the edges of its refreshes but the first and last."""
        period_s = self.timing.period_s
        spans = zip(*self.settled(chosen, period_s + self.timing.reading_s), strict=True)
        step_s = max(period_s, self.timing.reading_s)
        return [np.arange(start_s, end_s + period_s / 2, step_s) for start_s, end_s in spans]

    def samples(self, chosen: Array) -> list[Array]:
        spans = zip(
            *self.settled(chosen, self.timing.period_s + self.timing.reading_s), strict=True
        )
        return [self.raw.part(start_s, end_s).samples for start_s, end_s in spans]

    @cached_property
    def whites(self) -> Array:
        return np.concatenate([self.where(Kind.STEP, 1), self.where(Kind.GREY, 255)])

    @cached_property
    def blacks(self) -> Array:
        return np.concatenate([self.where(Kind.STEP, 0), self.where(Kind.GREY, 0)])

    def shares(self, chosen: Array) -> Array:
        """Levels from 0 for black to 1 for white, as the lamp then was."""
        dark, whites = mean_of(self.levels(self.blacks)).value, self.whites
        heights = np.maximum(self.levels(whites) - dark, 1e-30)
        start, slope = fit_line(self.times_s(whites), np.log(heights))
        return np.asarray(
            (self.levels(chosen) - dark) / np.exp(start + slope.value * self.times_s(chosen))
        )

    @cached_property
    def _humless(self) -> Signal:
        """A mean over one period of the mains removes it and all its overtones."""
        light, samples = self.light, self.light.samples
        for period_s in MAINS_PERIODS_S:
            samples = ndimage.uniform_filter1d(samples, max(1, round(period_s * light.rate_hz)))
        return Signal(samples, light.rate_hz, light.start_s)
