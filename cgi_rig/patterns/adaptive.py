"""The `adaptive` and `designed` families: coarse Walsh patterns, then batches that are designed."""

import math
from dataclasses import dataclass

import numpy as np

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns.given import Bits, pack
from cgi_rig.patterns.source import Array, Rows, Shape
from cgi_rig.patterns.walsh import Walsh

_BATCHES = 8  # in the whole run, of which the opening takes two
_SMALLEST_SIDE = 4
_FEWEST_FOR_AN_IMAGE = 16
# A block may be kept waiting until the next has confirmed it, and the design takes a while too.
_LEAD = 62


@dataclass(frozen=True)
class Batch:
    """Patterns `start` to `stop`, designed from the first `known` valid readings."""

    start: int
    stop: int
    known: int


class Adaptive:
    """Only the first `ready` patterns exist. `add` supplies the next."""

    binary = True

    def __init__(self, shape: Shape, count: int) -> None:
        pixels = shape[0] * shape[1]
        if min(shape) < _SMALLEST_SIDE or count > pixels:
            raise InputError(
                f"Patterns are designed for at least {_SMALLEST_SIDE} pixels a side, and at most "
                f"one a pixel, not for {count} of {shape[0]}×{shape[1]}: use walsh or fourier."
            )
        limits.check_design(count, pixels)
        self.shape, self.count, self.batch_size = shape, count, math.ceil(count / _BATCHES)
        self._bits = Bits(shape, np.zeros((count, -(-pixels // 8)), dtype=np.uint8))
        self.ready = 0
        self.add(_coarse_walsh(shape, min(count, 2 * self.batch_size)))

    def render(self, rows: Rows) -> Array:
        if len(rows) and rows.max() >= self.ready:
            raise InputError(
                "Adaptive patterns exist only once a run has designed them: give them to "
                "`acquire`, or use the designed family, which needs no readings."
            )
        return self._bits.render(rows)

    def add(self, bits: Array) -> None:
        self._bits.packed[self.ready : self.ready + len(bits)] = pack(bits)
        self.ready += len(bits)

    def batches(self) -> list[Batch]:
        """Those still to come. With too few readings before it, one is designed from none."""
        size, batches = self.batch_size, []
        for start in range(self.ready, self.count, size):
            known = start - size - min(_LEAD, size)
            stop = min(start + size, self.count)
            batches.append(Batch(start, stop, known * (known >= _FEWEST_FOR_AN_IMAGE)))
        return batches

    def design(self, batch: Batch, image: Array | None = None) -> Array:
        from cgi_rig.patterns.design import next_patterns

        return next_patterns(self.render(np.arange(batch.start)), batch.stop - batch.start, image)


def designed(shape: Shape, count: int) -> Bits:
    """The same without feedback."""
    source = Adaptive(shape, count)
    for batch in source.batches():
        source.add(source.design(batch))
    return Bits(shape, pack(source.render(np.arange(count))))


def _coarse_walsh(shape: Shape, count: int) -> Array:
    """Stretched, where the sides are no powers of two."""
    height, width = (1 << (side.bit_length() - 1) for side in shape)
    basis = Walsh((height, width))
    bits = basis.render(np.resize(basis.order("zigzag"), count))
    down, across = (n * np.arange(side) // side for n, side in zip(basis.shape, shape, strict=True))
    return bits[:, down][:, :, across]
