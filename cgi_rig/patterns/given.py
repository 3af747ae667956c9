"""Patterns that are kept in full: the user's own, a run's, or dithered from grey ones."""

from dataclasses import dataclass

import numpy as np

from cgi_rig.patterns.source import Array, Rows, Shape, Source


@dataclass(frozen=True, eq=False)
class Bits:
    """Binary patterns, eight pixels a byte, one pattern a row."""

    shape: Shape
    packed: Array
    binary = True

    def render(self, rows: Rows) -> Array:
        pixels = self.shape[0] * self.shape[1]
        return np.unpackbits(self.packed[rows], axis=1, count=pixels).reshape(-1, *self.shape)


@dataclass(frozen=True, eq=False)
class Greys:
    """An (M, H, W) array in which `black` stands for off and `white` for on."""

    values: Array
    black: float = 0.0
    white: float = 1.0
    binary = False

    @property
    def shape(self) -> Shape:
        return self.values.shape[1], self.values.shape[2]

    @property
    def eight_bit(self) -> bool:
        return self.values.dtype == np.uint8 and (self.black, self.white) == (0, 255)

    def render(self, rows: Rows) -> Array:
        values = np.asarray(self.values[rows], dtype=np.result_type(self.values, np.float32))
        return np.asarray((values - self.black) / (self.white - self.black), dtype=np.float32)


@dataclass(frozen=True)
class Dithered:
    """Grey patterns made binary by Floyd-Steinberg error diffusion."""

    greys: Source
    binary = True

    @property
    def shape(self) -> Shape:
        return self.greys.shape

    def render(self, rows: Rows) -> Array:
        from PIL import Image

        levels = np.rint(255 * self.greys.render(rows)).astype(np.uint8)
        patterns = np.empty(levels.shape, dtype=np.uint8)
        for pattern, grey in zip(patterns, levels, strict=True):
            pattern[:] = np.asarray(Image.fromarray(grey).convert("1"), dtype=bool)
        return patterns


def pack(bits: Array) -> Array:
    """(M, H, W) binary patterns in the form that `Bits` holds."""
    return np.packbits(bits.reshape(len(bits), bits.shape[1] * bits.shape[2]), axis=1)
