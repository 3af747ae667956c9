"""Where the light goes: the object's place in the field, and the field's evenness."""

import numpy as np
from scipy.interpolate import RectBivariateSpline

from cgi_calibration.signal import Array
from cgi_calibration.stimuli import FLAT_CELLS, Shape, cell_numbers

_LIT_SIGMAS = 5.0
_FAINTEST = 0.01  # of the brightest strip
_DIMMEST = 0.05  # a flat field is divided by, so it may not reach zero


def lit_span(strips: Array, noise: float, side: int) -> tuple[int, int]:
    """The first pixel of the strips that gave light, and the one after their last."""
    lit = np.flatnonzero(strips > max(_LIT_SIGMAS * noise, _FAINTEST * strips.max()))
    first, last = (lit[0], lit[-1] + 1) if lit.size else (0, len(strips))
    return -(-int(first) * side // len(strips)), -(-int(last) * side // len(strips))


def illumination(cells: Array, shape: Shape) -> Array:
    """Each cell's light for each of its pixels, as a share of the brightest."""
    density = cells / np.maximum(np.bincount(cell_numbers(shape).ravel(), minlength=len(cells)), 1)
    return np.asarray(density / density.max()).reshape(FLAT_CELLS, FLAT_CELLS)


def roughness(cells: Array) -> float:
    """What a smooth surface leaves of them. A lamp's light is smooth, and an object is not."""
    terms = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(cells)), 4)
    smooth = terms @ np.linalg.pinv(terms)
    return float(np.std(cells - smooth @ cells @ smooth))


def flat_field_at(cells: Array, down: Array, across: Array) -> Array:
    """The illumination at places given as shares of the field, over its mean there."""
    centres = (np.arange(len(cells)) + 0.5) / len(cells)
    spline = RectBivariateSpline(centres, centres, cells, bbox=[0, 1, 0, 1], kx=2, ky=2)
    flat = np.maximum(spline(down, across), _DIMMEST)
    return np.asarray(flat / flat.mean())
