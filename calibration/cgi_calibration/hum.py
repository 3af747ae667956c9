"""Mains hum, measured underneath the frames."""

from dataclasses import dataclass, field

import numpy as np

from cgi_calibration.signal import Array

# Pick-up at the mains frequency; room light at twice that, and its first overtone.
LINES_HZ = np.array([50.0, 60.0, 100.0, 120.0, 200.0, 240.0])
_TERMS = 4  # cosine and sine, each with a slope, since the mains is never quite on frequency
_SIGNIFICANT = 30.0  # χ² for those four


@dataclass(frozen=True)
class Hum:
    """Σ Re[(a + b·t)·e^(2πi·f·t)], with t from `centre_s` and a row of `terms` for each line."""

    centre_s: float = 0.0
    lines_hz: Array = field(default_factory=lambda: np.empty(0))
    terms: Array = field(default_factory=lambda: np.empty((0, _TERMS)))

    def means(self, edges_s: Array) -> Array:
        """The mean hum between equally spaced edges along the last axis."""
        return np.tensordot(self.terms.ravel(), _waves(edges_s - self.centre_s, self.lines_hz), 1)


def fit_hum(binned: Array, edges_s: Array, pulse_train: Array) -> Hum:
    """The lines that stand out in a trace cut into frames (rows) and parts of frames (columns).

    A frame's own light is an unknown multiple of `pulse_train`, so only what has another shape
    is fitted. Whatever repeats with every frame is left out too: it adds the same to each.
    """
    centre_s = float(edges_s.mean())
    shapes, strengths, _ = np.linalg.svd(
        np.column_stack([np.ones_like(pulse_train), pulse_train]), full_matrices=False
    )
    shapes = shapes[:, strengths > 0.02 * strengths[0]]
    rows = np.concatenate([_waves(edges_s - centre_s, LINES_HZ), binned[None]])
    rows -= rows @ shapes @ shapes.T

    # Frames with a spike, or with a pulse train of their own, get little say.
    power = np.mean((rows[-1] - np.median(rows[-1], axis=0)) ** 2, axis=1)
    weights = 1 / np.maximum(power, np.median(power) + 1e-30)
    rows -= (weights @ rows / weights.sum())[:, None]
    rows = (rows * np.sqrt(weights / weights.max())[:, None]).reshape(len(rows), -1)
    products = rows @ rows.T
    gram, projection, energy = products[:-1, :-1], products[:-1, -1], products[-1, -1]
    gram += 1e-7 * binned.size * np.eye(len(gram))

    inverse = np.linalg.inv(gram)
    terms = inverse @ projection
    noise = max(energy - terms @ projection, 1e-12 * energy) / binned.size
    lines = np.arange(len(gram)).reshape(-1, _TERMS)
    worth = [terms[line] @ np.linalg.solve(inverse[line][:, line], terms[line]) for line in lines]
    present = np.array(worth) > _SIGNIFICANT * noise
    kept = lines[present].ravel()
    terms = np.linalg.solve(gram[kept][:, kept], projection[kept])
    return Hum(centre_s, LINES_HZ[present], terms.reshape(-1, _TERMS))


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
