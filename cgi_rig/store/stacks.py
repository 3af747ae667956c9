"""How a run file holds its patterns: those that were shown, and the way to those still to come."""

import math
import sqlite3
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cgi_rig import limits
from cgi_rig.patterns import BASES, Patterns
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.patterns.given import Bits, Dithered, Greys, pack
from cgi_rig.patterns.seeded import Random, Speckle
from cgi_rig.patterns.source import Array, Rows, Shape, Source
from cgi_rig.store import schema
from cgi_rig.store.header import StoredPatterns

_SEEDED: dict[str, Callable[..., Source]] = {"Random": Random, "Speckle": Speckle}
_FILLING = threading.Lock()  # the window looks at one run from several threads


@dataclass(frozen=True, eq=False)
class Renumbered:
    """Pattern `numbers[k]` is row `rows[k]` of those that are `stored`. The numbers rise."""

    stored: Source
    numbers: Array
    rows: Array

    @property
    def shape(self) -> Shape:
        return self.stored.shape

    @property
    def binary(self) -> bool:
        return self.stored.binary

    @property
    def eight_bit(self) -> bool:
        return getattr(self.stored, "eight_bit", False)

    def render(self, rows: Rows) -> Array:
        return self.stored.render(self.rows[np.searchsorted(self.numbers, rows)])


def describe(patterns: Patterns) -> StoredPatterns:
    source = patterns.source
    greys = "u8" if getattr(source, "eight_bit", False) else "f32"
    return StoredPatterns(
        patterns.family,
        _basis_name(source) or ("bits" if source.binary else greys),
        patterns.image_shape,
        patterns.off,
        patterns.on,
        patterns.paired,
        len(patterns),
        _recipe(source),
    )


def _basis_name(source: Source) -> str | None:
    """Only of one that every reader has. A user's own is stored pixel by pixel."""
    return next((name for name, basis in BASES.items() if type(source) is basis), None)


def _recipe(source: Source) -> dict[str, Any] | None:
    """What draws these patterns again, or None if all must be stored beforehand."""
    if isinstance(source, Dithered):
        return (inner := _recipe(source.greys)) and {**inner, "dither": True}
    if name := _basis_name(source):
        return {"kind": name}
    if type(source) is Random or type(source) is Speckle:
        own = {name: np.asarray(value).tolist() for name, value in asdict(source).items()}
        return {"kind": type(source).__name__, **own}
    return {"kind": "adaptive"} if isinstance(source, Adaptive) else None


def follow_recipe(described: StoredPatterns) -> Source:
    recipe: dict[str, Any] = (described.recipe or {}) | {"shape": described.shape}
    kind, dither = recipe.pop("kind"), recipe.pop("dither", False)
    if kind == "adaptive":
        return Adaptive(described.shape, described.wanted)
    source = BASES[kind](recipe["shape"]) if kind in BASES else _SEEDED[kind](**recipe)
    return Dithered(source) if dither else source


def encode(source: Source, rows: Array, encoding: str) -> Iterator[tuple[int, bytes]]:
    dtype, white = schema.PIXEL_TYPES[encoding]
    for where, chunk in Patterns(source, rows).chunks():
        if encoding == "bits":
            pixels = pack(chunk)
        else:
            pixels = (np.rint(white * chunk) if dtype.kind == "u" else chunk).astype(dtype)
        yield from zip(rows[where].tolist(), (row.tobytes() for row in pixels), strict=True)


class PixelCache:
    """The patterns of one run that have been read so far, so that none is read twice."""

    def __init__(self) -> None:
        self._rows: dict[int, int] = {}
        self._values: Array | None = None

    def look_up(
        self, db: sqlite3.Connection, described: StoredPatterns, ids: Array
    ) -> tuple[Source, Array]:
        """A source that has the patterns with these ids, and their rows in it."""
        distinct, places = np.unique(ids, return_inverse=True)
        with _FILLING:
            values = self._fill(
                db, described, [k for k in distinct.tolist() if k not in self._rows]
            )
            rows = np.array([self._rows[k] for k in distinct.tolist()], np.int64)[places]
        if described.encoding == "bits":
            return Bits(described.shape, values), rows
        white = schema.PIXEL_TYPES[described.encoding][1]
        return Greys(values.reshape(-1, *described.shape), white=white), rows

    def _fill(self, db: sqlite3.Connection, described: StoredPatterns, new: list[int]) -> Array:
        dtype, pixels = schema.PIXEL_TYPES[described.encoding][0], math.prod(described.shape)
        length = -(-pixels // 8) if described.encoding == "bits" else pixels
        known, count = len(self._rows), len(self._rows) + len(new)
        limits.check_pattern_bytes(count * length * dtype.itemsize)
        values = np.empty((0, length), dtype) if self._values is None else self._values
        if count > len(values):  # with room to grow, or each block would copy all before it
            before, values = values, np.empty((max(count, known * 3 // 2), length), dtype)
            values[:known] = before[:known]
        self._values = values
        for pattern in new:
            (stored,) = db.execute("SELECT pixels FROM patterns WHERE id = ?", [pattern]).fetchone()
            values[len(self._rows)] = np.frombuffer(stored, dtype).reshape(length)
            self._rows[pattern] = len(self._rows)
        return values[:count]
