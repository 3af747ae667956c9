"""What moves the light when the frame does not: noise, hum, flicker and drift."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from cgi_calibration.estimate import Estimate, fit_line, usual
from cgi_calibration.hum import LINES_HZ
from cgi_calibration.signal import Array

_SPIKE_S = 3e-3  # over twice as long as one
_FLOOR_BAND_HZ = (5.0, 500.0)
_LINE_WIDTH_HZ = 4.0
_MEDIAN_DOUBT = 1.8  # the window makes each bin much like its neighbours
_UNEVEN = 1.25  # levels of unequal length do not scatter alike


@dataclass(frozen=True, eq=False)
class NoiseSpectrum:
    """A one-sided power density, in V²/Hz."""

    hz: Array
    density: Array

    @classmethod
    def of(cls, samples: Array, rate_hz: float) -> NoiseSpectrum:
        # A spike would raise the whole floor.
        smooth = ndimage.median_filter(samples, max(1, round(_SPIKE_S * rate_hz)))
        away = np.abs(samples - smooth)
        samples = np.where(away > 2 * np.quantile(away, 0.99), smooth, samples)
        window = np.kaiser(len(samples), 12)  # strong hum must not leak into the floor
        power = np.abs(fft.rfft(window * (samples - samples.mean()))) ** 2
        return cls(fft.rfftfreq(len(samples), 1 / rate_hz), 2 * power / rate_hz / (window @ window))

    def noise_over(self, seconds: float) -> Estimate:
        """The noise of a mean over so long, without the hum."""
        band = self.density[(self.hz > _FLOOR_BAND_HZ[0]) & (self.hz < _FLOOR_BAND_HZ[1])]
        noise = float(np.sqrt(np.median(band) / np.log(2) / (2 * seconds)))
        return Estimate(noise, noise * _MEDIAN_DOUBT / len(band) ** 0.5)

    def hum(self) -> tuple[float, Estimate]:
        """The strongest line of the mains: its frequency and its amplitude."""
        step_hz, floor = self.hz[1], 2 * self.noise_over(1.0).value ** 2
        lines = [self.density[abs(self.hz - line_hz) < _LINE_WIDTH_HZ] for line_hz in LINES_HZ]
        powers = [max(float(np.sum(line - floor)) * step_hz, 0.0) for line in lines]
        strongest = int(np.argmax(powers))
        amplitude = Estimate(np.sqrt(2 * powers[strongest]), float(np.sqrt(2 * floor * step_hz)))
        return float(LINES_HZ[strongest]), amplitude


def scatter(runs: list[Array]) -> Estimate:
    """The standard deviation from one value to the next, within runs of the same light."""
    steps = np.concatenate([np.diff(run) for run in runs])
    steps = steps[usual(steps)]
    spread = float(np.sqrt(np.mean(steps**2) / 2))
    return Estimate(spread, spread * 0.85 / len(steps) ** 0.5)


def flicker(white: Estimate, dark: Estimate, contrast: float) -> Estimate:
    """The scatter that white has beyond black's, as a share of its light."""
    excess = max(white.value**2 - dark.value**2, 0.0)
    doubt = 2 * np.hypot(white.value * white.uncertainty, dark.value * dark.uncertainty)
    doubt += dark.value**2  # if that is hum, white and black may have met it at other phases
    return Estimate(excess**0.5, (excess + doubt) ** 0.5 - excess**0.5).times(1 / contrast)


def drift(times_s: Array, heights: Array) -> Estimate:
    """The share of the light lost a minute."""
    slope = fit_line(times_s - times_s.mean(), np.log(np.maximum(heights, 1e-30)))[1].times(60)
    kept = float(np.exp(min(slope.value, 10)))
    return Estimate(1 - kept, _UNEVEN * kept * slope.uncertainty)
