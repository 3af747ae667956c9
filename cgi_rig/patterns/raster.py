"""One pixel at a time."""

from dataclasses import dataclass

import numpy as np

from cgi_rig.patterns.source import Array, Rows, Shape


@dataclass(frozen=True)
class Raster:
    """Pattern k lights pixel k, counted row by row."""

    shape: Shape
    binary = True

    def render(self, rows: Rows) -> Array:
        patterns = np.zeros((len(rows), *self.shape), dtype=np.uint8)
        patterns[np.arange(len(rows)), *np.unravel_index(rows, self.shape)] = 1
        return patterns

    def analyse(self, image: Array) -> Array:
        return image.ravel()

    def synthesise(self, weights: Array) -> Array:
        return weights.reshape(self.shape)
