"""Patterns as a linear map from images to buckets."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cgi_rig.patterns.source import Array, Basis, Rows
from cgi_rig.patterns.stack import Patterns


class Operator(Protocol):
    """Φ, with a pattern in each row. Images are flat."""

    def forward(self, image: Array) -> Array:
        """Φ·image: one bucket for each pattern."""

    def adjoint(self, weights: Array) -> Array:
        """Φᵀ·weights: the weighted sum of the patterns."""


def operator_for(patterns: Patterns) -> Operator:
    """The fastest operator for a stack: a transform, bit tables or a matrix."""
    patterns.check_size()
    source, span = patterns.source, patterns.on - patterns.off
    if isinstance(source, Basis):
        return _Scaled(_Transform(source, patterns.rows), patterns.off, span)
    if source.binary:
        from cgi_rig.patterns.bit_operator import BitOperator  # Numba is slow to import

        bits = BitOperator(patterns.packed(), source.shape[0] * source.shape[1])
        return _Scaled(bits, patterns.off, span)

    matrix = np.empty(patterns.shape, dtype=np.float32)
    for where, chunk in patterns.chunks():
        matrix[where] = chunk
    # Without its mean the matrix has no huge direction to use up float32's digits.
    mean = float(matrix.mean(dtype=np.float64))
    matrix -= mean
    return _Scaled(_Matrix(matrix.reshape(len(matrix), -1)), patterns.off + span * mean, span)


@dataclass(frozen=True)
class _Scaled:
    """The patterns `off + span · unit`."""

    unit: Operator
    off: float
    span: float

    def forward(self, image: Array) -> Array:
        return np.asarray(self.span * self.unit.forward(image) + self.off * image.sum())

    def adjoint(self, weights: Array) -> Array:
        return np.asarray(self.span * self.unit.adjoint(weights) + self.off * weights.sum())


@dataclass(frozen=True)
class _Transform:
    basis: Basis
    rows: Rows

    def forward(self, image: Array) -> Array:
        return self.basis.analyse(image.reshape(self.basis.shape))[self.rows]

    def adjoint(self, weights: Array) -> Array:
        height, width = self.basis.shape
        return self.basis.synthesise(np.bincount(self.rows, weights, height * width)).ravel()


@dataclass(frozen=True)
class _Matrix:
    matrix: Array

    def forward(self, image: Array) -> Array:
        return np.asarray(self.matrix @ image.astype(np.float32), dtype=np.float64)

    def adjoint(self, weights: Array) -> Array:
        return np.asarray(weights.astype(np.float32) @ self.matrix, dtype=np.float64)
