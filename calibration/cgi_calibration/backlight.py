"""A light source that is dimmed by switching it on and off, out of step with the frames."""

from dataclasses import replace

import numpy as np

from cgi_calibration.hum import Light
from cgi_calibration.signal import Array, Signal

_LOWEST_HZ = 130.0  # below it a refresh is too near a cycle for the two to be told apart
_LEAST_DEPTH = 0.35  # of white. Pulses that fill nine tenths of the time have 0.2, and 60% have 1
_OFF_HARMONIC = 0.7  # cycles over the whole signal
_GATE = 0.5  # of a cycle, about the middle of the pulse
_PARTS = 256
_MOST_OFF_HZ = 0.5  # from one block to the next
_FAST = 12  # pulses in a refresh


def find_pulses_hz(signal: Signal, lit: Array, contrast: float, period_s: float) -> float | None:
    """The frequency of a strong line that comes and goes with the light, and is no harmonic of the
    frames. `lit` is the share of white that was shown at each sample.
    """
    taper, padded = np.hanning(len(lit)), 1 << (4 * len(lit)).bit_length()
    hz = np.fft.rfftfreq(padded, 1 / signal.rate_hz)

    def amplitudes(weights: Array) -> Array:
        centred = signal.samples - np.average(signal.samples, weights=weights + 1e-9)
        return np.asarray(2 * np.abs(np.fft.rfft(weights * centred, padded)) / (weights.sum() + 1))

    bright, dark = amplitudes(taper * (lit > 0.4)), amplitudes(taper * (lit < 0.02))
    peaks = 1 + np.flatnonzero((bright[1:-1] > bright[:-2]) & (bright[1:-1] >= bright[2:]))
    cycles = hz[peaks] * period_s
    free = np.abs(cycles - np.rint(cycles)) > _OFF_HARMONIC * period_s * signal.rate_hz / len(lit)
    deep = bright[peaks] > np.maximum(_LEAST_DEPTH * contrast, 3 * dark[peaks])
    found = peaks[free & deep & (hz[peaks] > _LOWEST_HZ)]
    return float(hz[found[bright[found].argmax()]]) if found.size else None


def _cycles(signal: Signal, pulses_hz: float) -> tuple[Array, float]:
    """For each sample, the cycles since the middle of some pulse; and their present frequency."""
    since_s = (np.arange(len(signal.samples)) + 0.5) / signal.rate_hz
    turned = (signal.samples - signal.samples.mean()) * np.exp(-2j * np.pi * pulses_hz * since_s)
    starts = np.linspace(0, len(turned), _PARTS, endpoint=False).astype(np.intp)
    middles_s = np.add.reduceat(since_s, starts) / np.diff(starts, append=len(turned))
    tapered = np.add.reduceat(turned * np.hanning(len(turned)), starts)
    offs_hz = np.linspace(-1, 1, 401) * max(1 / since_s[-1], _MOST_OFF_HZ)
    phasors = np.exp(-2j * np.pi * np.outer(offs_hz, middles_s)) @ tapered
    best = np.abs(phasors).argmax()
    pulses_hz += float(offs_hz[best])
    return pulses_hz * since_s + np.angle(phasors[best]) / (2 * np.pi), pulses_hz


def gated(light: Light, pulses_hz: float, period_s: float) -> tuple[Light, float]:
    """The light as it is while the pulses are on, and their present frequency.

    The heights of slow pulses make a signal of their own. Fast ones would then blur the pulse train
    of a mirror display, so they only say which samples count.
    """
    signal = light.sampled()
    cycles, pulses_hz = _cycles(signal, pulses_hz)
    numbers = np.rint(cycles).astype(np.intp)
    gate = np.cos(np.pi * np.clip((cycles - numbers) / _GATE, -0.5, 0.5)) ** 2 + 1e-6
    if is_fast(pulses_hz, period_s):
        weights, weighed = (
            Signal(v, signal.rate_hz, signal.start_s) for v in (gate, gate * signal.samples)
        )
        return replace(light, gate=(weights, weighed)), pulses_hz
    sums, totals = (np.bincount(numbers - numbers[0], v) for v in (gate * signal.samples, gate))
    start_s = signal.start_s + 0.5 / signal.rate_hz + (numbers[0] + 0.5 - cycles[0]) / pulses_hz
    return Light(Signal(sums[1:-1] / totals[1:-1], pulses_hz, start_s)), pulses_hz


def is_fast(pulses_hz: float, period_s: float) -> bool:
    return pulses_hz * period_s > _FAST
