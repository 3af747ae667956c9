"""A lazy stack of patterns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns import walsh
from cgi_rig.patterns.given import Bits, Greys, pack
from cgi_rig.patterns.source import Array, Basis, Rows, Shape, Source

_CHUNK_PIXELS = 1 << 18


@dataclass(frozen=True, eq=False)
class Patterns:
    """Reads like an (M, H, W) float32 array, but draws only the patterns that are asked for.

    A pixel's value is `off` where the source has 0 and `on` where it has 1. If they are `paired`,
    each was shown and then its inverse, and its bucket is the difference of the two.
    """

    source: Source
    rows: Rows
    off: float = 0.0
    on: float = 1.0
    family: str = "array"
    paired: bool = False
    ndim = 3
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.rows), *self.source.shape

    @property
    def image_shape(self) -> Shape:
        return self.source.shape

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Patterns({self.family}, shape={self.shape}, paired={self.paired})"

    def __getitem__(self, key: Any) -> Array:
        first, *rest = key if isinstance(key, tuple) else (key,)
        if first is Ellipsis or first is None:
            return np.asarray(np.asarray(self)[key])
        chosen = np.asarray(self.select(first))
        picked = np.ndim(self.rows[first]) == 0
        return np.asarray(chosen[0 if picked else slice(None), *rest])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        values = np.empty(self.shape, dtype=self.dtype if dtype is None else dtype)
        for where, chunk in self.chunks():
            values[where] = self.off + np.float32(self.on - self.off) * chunk
        return values

    def select(self, key: Any) -> Patterns:
        """Some of the patterns, by slice, mask or positions, still lazy."""
        return replace(self, rows=np.atleast_1d(self.rows[key]))

    def in_pairs(self) -> Patterns:
        """Each pattern less its inverse."""
        return replace(self, off=-1.0, on=1.0, paired=True)

    def for_projector(self) -> Patterns:
        """Negative light is made by showing the inverse, so patterns of ±1 become pairs."""
        if self.off not in (0, -self.on):
            raise InputError(
                f"The patterns run from {self.off:g} to {self.on:g}, but a projector needs 0 for "
                "off, or −1 and 1 for a pair: shift them."
            )
        return replace(self, paired=self.off < 0)

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """The source's patterns (0 to 1) a few at a time, each lot with its place in the stack."""
        for where in _slices(self.shape):
            yield where, self.source.render(self.rows[where])

    def packed(self) -> Array:
        """A binary source's patterns, eight pixels a byte."""
        if isinstance(self.source, Bits):
            return self.source.packed[self.rows]
        return np.concatenate([pack(chunk) for _, chunk in self.chunks()])

    def check_size(self) -> None:
        """Refuse a stack that no solver could hold."""
        limits.check_image_shape(self.image_shape)
        limits.check_count(len(self))
        if not isinstance(self.source, Basis):
            values = len(self) * self.shape[1] * self.shape[2]
            limits.check_pattern_bytes(values // 8 if self.source.binary else 4 * values)


def as_patterns(patterns: ArrayLike | Patterns) -> Patterns:
    """Any real (M, H, W) array as a stack, in the most compact form that keeps its values."""
    if isinstance(patterns, Patterns):
        return patterns
    values = real_array("patterns", patterns)
    if values.ndim != 3 or values.size == 0:
        raise InputError(
            f"The patterns have shape {values.shape}, but must be (count, height, width): "
            "reshape them, for example with patterns.reshape(-1, 64, 64)."
        )
    limits.check_image_shape((values.shape[1], values.shape[2]))
    stack = _two_level(values) or _grey(values)
    stack.check_size()
    return stack


def join(first: Patterns, second: Patterns) -> Patterns:
    """One stack after another."""
    if first.image_shape != second.image_shape:
        raise InputError(
            f"The new patterns have shape {second.image_shape}, but the earlier ones "
            f"{first.image_shape}: start a new reconstruction for another size."
        )
    if (first.off, first.on) == (second.off, second.on):
        if first.source == second.source:
            return replace(first, rows=np.concatenate([first.rows, second.rows]))
        if first.source.binary and second.source.binary:
            packed = np.concatenate([first.packed(), second.packed()])
            rows = np.arange(len(packed), dtype=np.int64)
            return replace(first, source=Bits(first.image_shape, packed), rows=rows)
    return as_patterns(np.concatenate([np.asarray(first), np.asarray(second)]))


def real_array(what: str, given: ArrayLike) -> Array:
    if np.ma.is_masked(given):
        raise InputError(f"Some of the {what} are masked: leave those readings out instead.")
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise InputError(f"The {what} are not all of one shape: make them one array.") from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"The {what} have type {values.dtype}, but must be real numbers.")
    return values


def _slices(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(1, _CHUNK_PIXELS // (shape[1] * shape[2]))
    return (slice(start, start + step) for start in range(0, shape[0], step))


def _two_level(values: Array) -> Patterns | None:
    """The stack as bits or as Walsh patterns, if it has two values only."""
    shape = values.shape[1], values.shape[2]
    off, on = values[:4].min(), values[:4].max()
    if off == on:
        off, on = values.min(), values.max()
    if not -np.inf < off < on < np.inf:
        return None
    basis = walsh.Walsh(shape) if walsh.fits(shape) else None
    packed, numbers = [], []
    for where in _slices(values.shape):
        bits = values[where] == on
        if np.count_nonzero(bits) + np.count_nonzero(values[where] == off) != bits.size:
            return None
        packed.append(pack(bits))
        if basis and (found := basis.identify(bits)) is not None:
            numbers.append(found)
        else:
            basis = None
    if basis:
        return Patterns(basis, np.concatenate(numbers), float(off), float(on))
    rows = np.arange(len(values), dtype=np.int64)
    return Patterns(Bits(shape, np.concatenate(packed)), rows, float(off), float(on))


def _grey(values: Array) -> Patterns:
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        first = np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))[0]
        raise InputError(
            f"Pattern {first} (counting from 0) holds NaN or infinity: "
            "mend it, or leave it out with its bucket."
        )
    on = max(high, -low)
    if on == 0:
        raise InputError("The patterns are zero everywhere: check the array that was loaded.")
    if values.dtype == np.uint8:
        on = 255.0
    off = -on if low < 0 else 0.0
    return Patterns(Greys(values, off, on), np.arange(len(values), dtype=np.int64), off, on)
