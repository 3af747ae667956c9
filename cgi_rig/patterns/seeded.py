"""Families drawn from a seed. Any one pattern can be drawn again without the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array, Rows, Shape

# Speckle has no upper bound; full white stands for this many times its mean, and clips 2%.
_SPECKLE_HEADROOM = 4.0
_PATTERN_STREAM = 0x5EED  # apart from any that a user seeds for noise with the same number


@dataclass(frozen=True)
class Random:
    """Each pixel is on or off with equal chance."""

    shape: Shape
    seed: int
    binary = True

    def render(self, rows: Rows) -> Array:
        # Pattern k is the k-th stretch of one stream, which is far quicker than a stream for each.
        pixels = self.shape[0] * self.shape[1]
        words = np.empty((len(rows), -(-pixels // 64)), dtype="<u8")
        stream, next_row = np.random.PCG64([self.seed, _PATTERN_STREAM]), 0
        for pattern, row in zip(words, rows.tolist(), strict=True):
            if row != next_row:
                stream.advance((row - next_row) * len(pattern) % 2**128)
            pattern[:], next_row = stream.random_raw(len(pattern)), row + 1
        return np.unpackbits(words.view(np.uint8), axis=1, count=pixels).reshape(-1, *self.shape)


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
