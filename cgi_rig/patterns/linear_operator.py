"""Patterns for other people's solvers. It is a file of its own as SciPy is slow to import."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from cgi_rig.patterns.operators import operator_for
from cgi_rig.patterns.source import Array
from cgi_rig.patterns.stack import Patterns, as_patterns


class PatternOperator(LinearOperator):  # type: ignore[misc]
    """The (M, H·W) matrix with a pattern in each row. `image_shape` is (H, W)."""

    def __init__(self, patterns: Patterns) -> None:
        count, height, width = patterns.shape
        super().__init__(np.dtype(np.float64), (count, height * width))
        self.image_shape, self._fast = patterns.image_shape, operator_for(patterns)

    def _matvec(self, image: Array) -> Array:
        return _apply(self._fast.forward, image)

    def _rmatvec(self, weights: Array) -> Array:
        return _apply(self._fast.adjoint, weights)


def operator(patterns: ArrayLike | Patterns) -> PatternOperator:
    """(M, H, W) patterns as a SciPy `LinearOperator` from flat images to buckets.

    Walsh and Fourier patterns are applied by fast transforms, and binary ones from their bits.
    """
    return PatternOperator(as_patterns(patterns))


def _apply(real_map: Callable[[Array], Array], vector: Array) -> Array:
    if np.iscomplexobj(vector):
        return _apply(real_map, vector.real) + 1j * _apply(real_map, vector.imag)
    return real_map(np.asarray(vector, dtype=np.float64).ravel())
