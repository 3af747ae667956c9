"""Phase-shifted sinusoids and their fast transform."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgi_rig.patterns.source import Array, Rows, Shape


@dataclass(frozen=True)
class Fourier:
    """Pattern k is ½ + ½·cos(θ − φ), with θ the phase of bin k of the flattened 2-D DFT.

    A bin and its conjugate share a frequency: the lower-numbered has φ = 0 and the other
    φ = π/2. With their inverses these make the usual four phase steps.
    """

    shape: Shape
    binary = False

    @cached_property
    def _conjugate(self) -> Array:
        height, width = self.shape
        down, across = np.indices(self.shape)
        return np.ravel(-down % height * width + -across % width)

    @cached_property
    def _phasor(self) -> Array:
        """e^(−iφ) for each pattern."""
        return np.where(np.arange(self._conjugate.size) > self._conjugate, -1j, 1)

    def render(self, rows: Rows) -> Array:
        height, width = self.shape
        down = _waves(rows // width, height) * self._phasor[rows, None].astype(np.complex64)
        across = _waves(rows % width, width)
        return np.asarray(0.5 + 0.5 * (down[:, :, None] * across[:, None, :]).real.clip(-1, 1))

    def analyse(self, image: Array) -> Array:
        signed = (np.fft.fft2(image).ravel().conj() * self._phasor).real
        return np.asarray((signed + signed[0]) / 2)

    def synthesise(self, weights: Array) -> Array:
        spectrum = (weights * self._phasor).reshape(self.shape)
        return np.asarray((np.fft.ifft2(spectrum, norm="forward").real + weights.sum()) / 2)

    def order(self) -> Rows:
        """All the pattern numbers from coarse to fine, each cosine followed by its sine."""
        down, across = np.meshgrid(*map(np.fft.fftfreq, self.shape), indexing="ij")
        frequency = np.minimum(np.arange(self._conjugate.size), self._conjugate)
        return np.lexsort([frequency, np.ravel(down**2 + across**2)]).astype(np.int64)


def _waves(cycles: Array, length: int) -> Array:
    phases = 2 * np.pi / length * np.outer(cycles, np.arange(length))
    return np.asarray(np.exp(1j * phases), dtype=np.complex64)
