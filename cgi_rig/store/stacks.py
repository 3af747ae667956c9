"""How a run file holds its patterns: those that were shown, and the way to those still to come."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cgi_rig import limits
from cgi_rig.patterns import BASES, Patterns
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.patterns.given import Bits, Dithered, Greys, pack
from cgi_rig.patterns.seeded import Random, Speckle
from cgi_rig.patterns.source import Array, Basis, Rows, Shape, Source
from cgi_rig.store import schema

_SEEDED: dict[str, Callable[..., Source]] = {"Random": Random, "Speckle": Speckle}


@dataclass(frozen=True, eq=False)
class Renumbered:
    """Stored patterns under the `numbers` that they had in their own source."""

    stored: Source
    numbers: Array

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
        return self.stored.render(np.searchsorted(self.numbers, rows))


def describe(patterns: Patterns) -> dict[str, Any]:
    """The run's `patterns` setting."""
    source = patterns.source
    if isinstance(source, Basis):
        encoding = source.name
    else:
        greys = "u8" if getattr(source, "eight_bit", False) else "f32"
        encoding = "bits" if source.binary else greys
    return {
        "family": patterns.family,
        "encoding": encoding,
        "shape": patterns.image_shape,
        "off": patterns.off,
        "on": patterns.on,
        "wanted": len(patterns),
        "recipe": _recipe(source),
    }


def _recipe(source: Source) -> dict[str, Any] | None:
    """What draws these patterns again, or None if all must be stored beforehand."""
    if isinstance(source, Dithered):
        return (inner := _recipe(source.greys)) and {**inner, "dither": True}
    if isinstance(source, Basis):
        return {"kind": source.name}
    if isinstance(source, Random | Speckle):
        own = {name: np.asarray(value).tolist() for name, value in asdict(source).items()}
        return {"kind": type(source).__name__, **own}
    return {"kind": "adaptive"} if isinstance(source, Adaptive) else None


def follow_recipe(held: dict[str, Any]) -> Source:
    recipe = held["recipe"] | {"shape": tuple(held["shape"])}
    kind, dither = recipe.pop("kind"), recipe.pop("dither", False)
    if kind == "adaptive":
        return Adaptive(recipe["shape"], held["wanted"])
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


def decode(held: dict[str, Any], ids: Array, pixels_of: Callable[[int], bytes]) -> Source:
    (height, width), bits = held["shape"], held["encoding"] == "bits"
    dtype, white = schema.PIXEL_TYPES[held["encoding"]]
    length = -(-height * width // 8) if bits else height * width
    limits.check_pattern_bytes(len(ids) * length * dtype.itemsize)
    values = np.empty((len(ids), length), dtype)
    for row, pattern in zip(values, ids.tolist(), strict=True):
        row[:] = np.frombuffer(pixels_of(pattern), dtype).reshape(length)
    return (
        Bits((height, width), values)
        if bits
        else Greys(values.reshape(-1, height, width), white=white)
    )
