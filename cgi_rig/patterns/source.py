"""What a pattern family has to provide."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = NDArray[np.int64]
Shape = tuple[int, int]


class Source(Protocol):
    """Numbered patterns. The same number always gives the same pattern."""

    @property
    def shape(self) -> Shape: ...

    @property
    def binary(self) -> bool:
        """Whether every pixel is 0 or 1."""

    def render(self, rows: Rows) -> Array:
        """The patterns with these numbers, as (len(rows), H, W), from 0 (off) to 1 (on)."""


@runtime_checkable
class Basis(Source, Protocol):
    """A source of H·W patterns with a fast transform."""

    def analyse(self, image: Array) -> Array:
        """The bucket of every pattern for an (H, W) image."""

    def synthesise(self, weights: Array) -> Array:
        """The weighted sum of all the patterns: the adjoint of `analyse`."""
