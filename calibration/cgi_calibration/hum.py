"""Mains hum, measured underneath the frames."""

from dataclasses import dataclass, field

import numpy as np

from cgi_calibration.signal import Array

# Pick-up at the mains frequency; room light at twice that, and its first overtone.
LINES_HZ = np.array([50.0, 60.0, 100.0, 120.0, 200.0, 240.0])
_TERMS = 4  # cosine and sine, each with a slope, since the mains is never quite on frequency
_OFF_HZ = 0.5
_SIGNIFICANT = 30.0  # χ² for those four


@dataclass(frozen=True)
class Hum:
    """Σ Re[(a + b·t)·e^(2πi·f·t)], with t from `centre_s` and a row of `terms` for each line."""

    centre_s: float = 0.0
    lines_hz: Array = field(default_factory=lambda: np.empty(0))
    terms: Array = field(default_factory=lambda: np.empty((0, _TERMS)))

    def strongest(self) -> tuple[float | None, float]:
        """The frequency and the amplitude of the strongest line, if there is any."""
        amplitudes = np.hypot(self.terms[:, 0], self.terms[:, 1])
        if not amplitudes.size:
            return None, 0.0
        return float(self.lines_hz[amplitudes.argmax()]), float(amplitudes.max())

    def means(self, edges_s: Array) -> Array:
        """The mean hum between equally spaced edges along the last axis."""
        return np.tensordot(self.terms.ravel(), _waves(edges_s - self.centre_s, self.lines_hz), 1)


def fit_hum(binned: Array, edges_s: Array, pulse_train: Array) -> Hum:
    """The lines that stand out in a trace cut into frames (rows) and parts of frames (columns).

    A frame's own light is an unknown multiple of `pulse_train`, so only what has another shape
    is fitted. Whatever repeats with every frame is left out too: it adds the same to each.
    """
    hum = _fit_lines(binned, edges_s, pulse_train, LINES_HZ, Hum())
    if not hum.lines_hz.size:
        return hum
    # A line that is off frequency turns in phase, which shows as a slope across its phasor.
    cosine, sine, cosine_slope, sine_slope = hum.terms.T
    off_hz = (sine * cosine_slope - cosine * sine_slope) / (cosine**2 + sine**2) / (2 * np.pi)
    lines_hz = hum.lines_hz + off_hz.clip(-_OFF_HZ, _OFF_HZ)
    return _fit_lines(binned, edges_s, pulse_train, lines_hz, hum)


def _fit_lines(
    binned: Array, edges_s: Array, pulse_train: Array, lines_hz: Array, rough: Hum
) -> Hum:
    centre_s = float(edges_s.mean())
    shapes = _frame_shapes(pulse_train)
    rows = np.concatenate([_waves(edges_s - centre_s, lines_hz), binned[None]])
    rows -= rows @ shapes @ shapes.T

    # Frames with a spike, or with a pulse train of their own, get little say.
    expected = rough.means(edges_s)
    odd = rows[-1] - expected + expected @ shapes @ shapes.T
    power = np.mean((odd - np.median(odd, axis=0)) ** 2, axis=1)
    weights = 1 / np.maximum(power, np.median(power) + 1e-30)
    rows -= (weights @ rows / weights.sum())[:, None]
    rows = (rows * np.sqrt(weights / weights.max())[:, None]).reshape(len(rows), -1)
    products = rows @ rows.T
    gram, projection, energy = products[:-1, :-1], products[:-1, -1], products[-1, -1]
    gram += 1e-7 * binned.size * np.eye(len(gram))

    def fit(lines: list[int]) -> tuple[float, Array]:
        used = (_TERMS * np.array(lines, dtype=int)[:, None] + np.arange(_TERMS)).ravel()
        terms = np.linalg.solve(gram[used][:, used], projection[used])
        return max(energy - terms @ projection[used], 1e-12 * energy), terms

    # One line at a time: over a short trace, two neighbouring lines can stand in for each other.
    present: list[int] = []
    left, terms = fit(present)
    while trials := {k: fit([*present, k]) for k in range(len(lines_hz)) if k not in present}:
        best = min(trials, key=lambda line: trials[line][0])
        if left - trials[best][0] <= _SIGNIFICANT * trials[best][0] / binned.size:
            break
        present.append(best)
        left, terms = trials[best]
    return Hum(centre_s, lines_hz[present], terms.reshape(-1, _TERMS))


def _frame_shapes(pulse_train: Array) -> Array:
    """Orthonormal shapes that make up a frame's own light, even if it is slightly mistimed."""
    steps = np.diff(pulse_train, prepend=0, append=0)
    ends = np.eye(len(pulse_train))[[0, -1]]
    spanning = np.array([np.ones_like(pulse_train), pulse_train, steps[1:], steps[:-1], *ends])
    _, strengths, shapes = np.linalg.svd(spanning, full_matrices=False)
    return np.asarray(shapes[strengths > 0.01 * strengths[0]].T)


def _waves(edges_s: Array, lines_hz: Array) -> Array:
    """The terms of every line, averaged over each bin, as (terms, rows, bins)."""
    width_s = edges_s[0, 1] - edges_s[0, 0]
    within_s = width_s * (np.arange(edges_s.shape[1] - 1) + 0.5)
    turns = 2j * np.pi * lines_hz[:, None]
    at_start = np.sinc(lines_hz * width_s)[:, None] * np.exp(turns * edges_s[:, 0])
    waves = at_start[:, :, None] * np.exp(turns * within_s)[:, None, :]
    times_s = edges_s[:, :1] + within_s
    terms = [waves.real, waves.imag, waves.real * times_s, waves.imag * times_s]
    return np.stack(terms, axis=1).reshape(-1, *times_s.shape)
