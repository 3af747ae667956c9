"""Every figure that a recording of stimuli gives."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cgi_calibration import delays, geometry, noise, response
from cgi_calibration.diagnosis import Vitals
from cgi_calibration.estimate import Estimate, mean_of
from cgi_calibration.recording import Recording
from cgi_calibration.signal import Array, at_limit, bin_edges
from cgi_calibration.stimuli import Kind, Shape
from cgi_calibration.timing import count_refreshes
from cgi_calibration.traits import Traits

_WAVE_BINS = 240
_CORNER_DOUBT = 0.05
_CLEAR_BLINKS = 15.0  # contrast over a frame's scatter, to tell every blink for certain


class Survey:
    """A figure is None where this bench or these stimuli cannot give it.

    `rehearsed` is what the synchronizer has found of the same bench, if it could follow it.
    """

    def __init__(self, recording: Recording, rehearsed: Vitals | None = None) -> None:
        self._rehearsed, self._tempo = rehearsed, recording.timing
        self._traits = traits = rehearsed.traits if rehearsed else Traits()
        recording = recording.without_droop(traits.coupling_hz) if traits.coupling_hz else recording
        self.dark, self.contrast = _dark_and_contrast(recording)
        if self.contrast.times(-1).exceeds(0, sigmas=6):
            recording, self._traits = recording.upside_down(), replace(traits, inverted=True)
            self.dark, self.contrast = _dark_and_contrast(recording)
        self.recording = recording
        if traits.coupling_hz:  # white's height rests on that corner
            self.contrast = self.contrast.widened(_CORNER_DOUBT * self.contrast.value)

    def vitals(self) -> Vitals:
        recording, timing = self.recording, self._tempo
        whites = recording.samples(recording.whites)
        clipped = float(np.median([np.mean(at_limit(s, recording.limit)) for s in whites]))
        # Where white clips, half of it may not, and says how high white would have been.
        halves = recording.samples(recording.where(Kind.HALF))
        peak = 2 * _peak(halves) - self.dark.value if clipped else _peak(whites)
        plain = Vitals(
            self.contrast, peak=peak, clipped=clipped, vsync=timing.vsync, traits=self._traits
        )
        late, frames, unseen = 0, len(recording.flips_s), 0
        if timing.by_frame:
            late = int(np.sum(np.diff(count_refreshes(recording.flips_s, timing.period_s)) > 1))
        if not plain.has_signal:
            return replace(plain, frames=frames, late_flips=late)
        blinked = recording.where(Kind.BLINK).size
        if blinked and self.contrast.value > _CLEAR_BLINKS * self._dark_scatter.value:
            unseen = delays.count_slips(recording, self.lag_s.value)
        if seen := self._rehearsed:
            late, frames, unseen = late + seen.late_flips, frames + seen.frames, seen.unseen_slips
            plain = replace(plain, clock_error=seen.clock_error)
        hum_hz, hum = self.spectrum.hum() if self.spectrum else (None, None)
        return replace(
            plain,
            noise=self.noise.value,
            hum=hum,
            hum_hz=hum_hz,
            flicker=self.flicker,
            drift=self.drift,
            half_sum=self.half_sum,
            settling_s=self.settling_s,
            frames=frames,
            late_flips=late,
            unseen_slips=unseen,
        )

    @property
    def lag_s(self) -> Estimate:
        lag_s = self._edges[0]  # a panel has no one moment of first light
        return lag_s.widened(self._tempo.period_s / 2) if self._traits.scans else lag_s

    @property
    def settling_s(self) -> Estimate | None:
        """The detector's, which a panel hides. Steps are too brief to show a very long one."""
        rehearsed_s = self._rehearsed.settling_s if self._rehearsed else None
        if self._traits.scans or self._traits.pulses_hz or self._traits.coupling_hz:
            return None
        return (
            rehearsed_s
            if rehearsed_s and rehearsed_s.value > self._tempo.period_s
            else self._edges[1]
        )

    @cached_property
    def spectrum(self) -> noise.NoiseSpectrum | None:
        if self._tempo.reading_s:
            return None
        dark = self.recording.samples(self.recording.where(Kind.DARK))[-1]
        return noise.NoiseSpectrum.of(dark, self.recording.light.rate_hz)

    @property
    def noise(self) -> Estimate:
        """That of one dark reading."""
        spectrum = self.spectrum
        return spectrum.noise_over(self._tempo.period_s) if spectrum else self._dark_scatter

    @cached_property
    def flicker(self) -> Estimate:
        """What is left of it, if a reference diode divides it out."""
        if self._rehearsed and self._rehearsed.flicker:
            return self._rehearsed.flicker
        recording, reference, runs = self.recording, self.recording.others.get("reference"), []
        for edges_s in self._frames(recording.whites):
            volts = recording.light.means(edges_s) - self.dark.value
            if reference and (lamp := reference.means(edges_s)).min() > 0:
                volts *= lamp.mean() / lamp
            runs.append(volts)
        return noise.flicker(noise.scatter(runs), self._dark_scatter, self.contrast.value)

    @cached_property
    def drift(self) -> Estimate:
        whites = self.recording.whites
        drift = noise.drift(
            self.recording.times_s(whites), self.recording.levels(whites) - self.dark.value
        )
        rehearsed = self._rehearsed.drift if self._rehearsed else None
        return drift.pooled_with(rehearsed) if rehearsed else drift

    @cached_property
    def half_sum(self) -> Estimate:
        recording = self.recording
        first = recording.where(Kind.HALF, 0)  # then come the other half, and white
        one, other, white = (recording.shares(first + step) for step in range(3))
        return mean_of((one + other) / white - 1)

    @property
    def greys(self) -> tuple[Array, Array]:
        """Each grey that was shown, and its share of white's light."""
        shown = self.recording.where(Kind.GREY)
        return self.recording.indices(shown), self.recording.shares(shown)

    @cached_property
    def gamma(self) -> Estimate:
        return response.grey_response(*self.greys, *self._level_noise)

    def inverse_table(self) -> list[int]:
        return response.inverse_table(*self.greys, self.gamma.value, self._level_noise[0])

    @property
    def black_level(self) -> Estimate | None:
        if not self._tempo.by_frame or self._traits.scans or self._traits.pulses_hz:
            return None
        white = self.waves(self.recording.whites).mean(axis=0)
        return response.black_level(white, self.waves(self.recording.blacks), self._tempo.period_s)

    def planes(self) -> tuple[list[int], list[Estimate]]:
        """The order in which they are shown, and the light of each over an even share."""
        each = [self.recording.where(Kind.PLANE, plane) for plane in range(24)]
        waves = np.array([np.median(self.waves(shown, -1 / 96), axis=0) for shown in each])
        white_noise, dark_noise = self._level_noise
        doubt = float(np.hypot(white_noise, 24 * dark_noise)) / len(each[0]) ** 0.5
        weights = [Estimate(24 * float(np.median(self.recording.shares(s))), doubt) for s in each]
        return response.plane_order(waves), weights

    def object_box(self, shape: Shape) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, in the pixels of the stimuli."""
        (top, bottom), (left, right) = (
            geometry.lit_span(self.profile(kind), self._level_noise[1], side)
            for kind, side in zip((Kind.ROW, Kind.COLUMN), shape, strict=True)
        )
        return left, top, right, bottom

    def flat_field(self, shape: Shape) -> tuple[Array, float]:
        """The illumination of each cell, and its uncertainty."""
        cells, (white_noise, dark_noise) = self.profile(Kind.CELL), self._level_noise
        doubt = float(np.hypot(white_noise, dark_noise / cells.max()))
        return geometry.illumination(cells, shape), doubt

    def profile(self, kind: Kind) -> Array:
        return self.recording.shares(self.recording.where(kind))

    def waves(self, chosen: Array, shift: float = 0.0) -> Array:
        """The light over each settled refresh of these stimuli, one a row, from its first light."""
        period_s = self._tempo.period_s
        starts_s = np.concatenate([edges_s[:-1] for edges_s in self._frames(chosen)])
        return self.recording.light.means(
            bin_edges(starts_s + shift * period_s, period_s, _WAVE_BINS)
        )

    def _frames(self, chosen: Array) -> list[Array]:
        """With vsync, cut where the frames change."""
        runs = self.recording.frames(chosen)
        exact = self._tempo.by_frame and self.contrast.value > 0
        return [run + self.lag_s.value - self.recording.delay_s for run in runs] if exact else runs

    @cached_property
    def _edges(self) -> tuple[Estimate, Estimate | None]:
        return delays.lag_and_settling(self.recording, self.dark.value, self.contrast.value)

    @cached_property
    def _dark_scatter(self) -> Estimate:
        return noise.scatter(
            [self.recording.light.means(e) for e in self._frames(self.recording.blacks)]
        )

    @cached_property
    def _level_noise(self) -> tuple[float, float]:
        """That of a white and of a black level, as shares of white."""
        recording = self.recording
        white, dark = (recording.shares(recording.where(Kind.GREY, grey)) for grey in (255, 0))
        return noise.scatter([white]).value, noise.scatter([dark]).value


def _dark_and_contrast(recording: Recording) -> tuple[Estimate, Estimate]:
    dark = mean_of(recording.levels(recording.blacks))
    white = mean_of(recording.levels(recording.where(Kind.STEP, 1)))
    return dark, Estimate(white.value - dark.value, white.uncertainty).widened(dark.uncertainty)


def _peak(stretches: list[Array]) -> float:
    return float(np.median([np.quantile(np.abs(samples), 0.995) for samples in stretches]))
