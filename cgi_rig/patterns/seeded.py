"""Families drawn from a seed. Each pattern has its own stream, so any one can be drawn again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array, Rows, Shape

# Speckle has no upper bound; full white stands for this many times its mean, and clips 2%.
_SPECKLE_HEADROOM = 4.0


@dataclass(frozen=True)
class Random:
    """Each pixel is on or off with equal chance."""

    shape: Shape
    seed: int
    binary = True

    def render(self, rows: Rows) -> Array:
        patterns = np.empty((len(rows), *self.shape), dtype=np.uint8)
        for pattern, row in zip(patterns, rows, strict=True):
            rng = np.random.default_rng([self.seed, row])
            pattern[:] = rng.integers(2, size=self.shape, dtype=np.bool_)
        return patterns


@dataclass(frozen=True)
class Speckle:
    """The intensity of a random field behind a round pupil, in 256 grey levels.

    `grain_px` is the full width at half height of its autocorrelation.
    """

    shape: Shape
    seed: int
    grain_px: float
    binary = False
    eight_bit = True

    def __post_init__(self) -> None:
        if not 1 <= self.grain_px <= max(self.shape) / 2:
            raise InputError(
                f"A speckle grain of {self.grain_px:g} pixels does not fit: "
                f"use 1 to {max(self.shape) / 2:g}, half the image."
            )

    @cached_property
    def _pupil(self) -> Array:
        down, across = np.meshgrid(*map(np.fft.fftfreq, self.shape), indexing="ij")
        return np.asarray(np.hypot(down, across) <= 0.515 / self.grain_px)  # the Airy width

    def render(self, rows: Rows) -> Array:
        modes = np.count_nonzero(self._pupil)
        spectra = np.zeros((len(rows), *self.shape), dtype=np.complex64)
        for spectrum, row in zip(spectra, rows, strict=True):
            rng = np.random.default_rng([self.seed, row])
            spectrum[self._pupil] = rng.standard_normal(2 * modes).view(np.complex128)
        intensity = np.abs(np.fft.ifft2(spectra, norm="forward")) ** 2 / (2 * int(modes))
        levels = np.rint(255 * np.minimum(intensity / _SPECKLE_HEADROOM, 1))
        return np.asarray(levels / 255, dtype=np.float32)
