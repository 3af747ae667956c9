"""Binary patterns applied straight from their packed bits, eight pixels a table look-up."""

import numpy as np

from cgi_rig.kernels import kernel
from cgi_rig.patterns.source import Array

_BYTES = 8  # handled together, so that their tables stay in the first-level cache


class BitOperator:
    """Φ for 0/1 patterns, given as the rows of `packed`."""

    def __init__(self, packed: Array, pixels: int) -> None:
        padded = np.pad(packed, ((0, 0), (0, -packed.shape[1] % _BYTES)))
        words = np.ascontiguousarray(padded.view(np.uint64).T)
        self._bytes = words.view(np.uint8).reshape(len(words), len(packed), _BYTES)
        self._pixels = pixels

    def forward(self, image: Array) -> Array:
        padded = np.zeros((len(self._bytes), _BYTES, 8))
        padded.ravel()[: self._pixels] = image
        buckets = np.zeros(self._bytes.shape[1])
        _forward(self._bytes, padded, np.zeros((_BYTES, 256)), buckets)
        return buckets

    def adjoint(self, weights: Array) -> Array:
        padded = np.empty((len(self._bytes), _BYTES, 8))
        weights = np.ascontiguousarray(weights, dtype=np.float64)
        _adjoint(self._bytes, weights, np.empty((_BYTES, 256)), padded)
        return padded.ravel()[: self._pixels]


@kernel
def _forward(packed: Array, image: Array, table: Array, buckets: Array) -> None:
    """table[j, v] is the light that value v of byte j lets through; a bucket adds those up."""
    for word in range(packed.shape[0]):
        for j in range(_BYTES):
            for bit in range(8):
                lower, upper = table[j, : 1 << bit], table[j, 1 << bit :]
                pixel = image[word, j, 7 - bit]
                for value in range(1 << bit):
                    upper[value] = lower[value] + pixel
        for row in range(packed.shape[1]):
            total = 0.0
            for j in range(_BYTES):
                total += table[j, packed[word, row, j]]
            buckets[row] += total


@kernel
def _adjoint(packed: Array, weights: Array, table: Array, image: Array) -> None:
    """table[j, v] gathers the weights of the rows whose byte j is v, then folds down to pixels."""
    for word in range(packed.shape[0]):
        for j in range(_BYTES):
            for value in range(256):
                table[j, value] = 0.0
        for row in range(packed.shape[1]):
            weight = weights[row]
            for j in range(_BYTES):
                table[j, packed[word, row, j]] += weight
        for j in range(_BYTES):
            for bit in range(7, -1, -1):
                lower, upper = table[j, : 1 << bit], table[j, 1 << bit :]
                total = 0.0
                for value in range(1 << bit):
                    total += upper[value]
                    lower[value] += upper[value]
                image[word, j, 7 - bit] = total
