"""Priors on which pixels are lit. Each draws its own unknowns, and gives every pixel's log odds."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Protocol

import numpy as np

from cgi_rig.errors import CgiRigError
from cgi_rig.kernels import kernel
from cgi_rig.patterns.source import Array, Shape

FIELD_MEAN, FIELD_STD = -7.0, 7.0
_NEGLIGIBLE = 1e-3  # of the kernel's largest eigenvalue

# Beta(a, b) for a pixel's chance of being lit, by how many of its four neighbours are.
_BY_NEIGHBOURS = np.array([(1, 50), (1, 3), (1, 1), (3, 1), (50, 1)], dtype=np.float64)


@cache
def polya_gamma_sampler() -> Callable[..., object]:
    try:
        import polyagamma
    except ImportError as error:
        raise CgiRigError(
            "The gibbs solver needs the polyagamma package, which is built with a C compiler. "
            "Install one (on Windows, Microsoft's C++ Build Tools) and run `python -m pip install "
            "polyagamma`, or use the cluss solver, which is much like it."
        ) from error
    sampler: Callable[..., object] = polyagamma.random_polyagamma
    return sampler


class Support(Protocol):
    @property
    def log_odds(self) -> Array:
        """Flat."""

    def update(self, lit: Array, rng: np.random.Generator) -> None: ...


class KernelField:
    """log odds = f ~ N(FIELD_MEAN, FIELD_STD²·Σ), Σᵢⱼ = exp(−|sᵢ − sⱼ|² / scale).

    Σ is the Kronecker product of a kernel for each axis, so f = mean + U·C·Vᵀ for a small matrix
    C of independent coefficients.
    """

    def __init__(self, shape: Shape, scale: float) -> None:
        (down_values, self._down), (across_values, self._across) = (
            _eigenbasis(side, scale) for side in shape
        )
        variances = FIELD_STD**2 * np.outer(down_values, across_values)
        self._variances = variances * (variances > _NEGLIGIBLE * variances.max())
        self._coefficients = np.zeros_like(variances)
        self._field = np.full(shape, FIELD_MEAN)
        self._weights = np.empty(shape)

    @property
    def log_odds(self) -> Array:
        return self._field.reshape(-1)

    def update(self, lit: Array, rng: np.random.Generator) -> None:
        polya_gamma_sampler()(
            1, self._field, out=self._weights, random_state=rng, disable_checks=True
        )
        _draw_field(
            lit.reshape(self._field.shape),
            self._weights,
            self._down,
            self._across,
            self._variances,
            rng.standard_normal(self._variances.shape),
            self._coefficients,
            self._field,
        )


class NeighbourCounts:
    """A chance of being lit for each number of lit neighbours, with a Beta prior on each."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.log_odds = np.full(shape[0] * shape[1], -2.0)

    def update(self, lit: Array, rng: np.random.Generator) -> None:
        grid = lit.reshape(self._shape)
        neighbours = np.zeros(self._shape, dtype=np.intp)
        neighbours[1:] += grid[:-1]
        neighbours[:-1] += grid[1:]
        neighbours[:, 1:] += grid[:, :-1]
        neighbours[:, :-1] += grid[:, 1:]
        counts = np.bincount(2 * neighbours.ravel() + ~lit, minlength=_BY_NEIGHBOURS.size)
        lit_side, dark_side = rng.standard_gamma(_BY_NEIGHBOURS + counts.reshape(-1, 2)).T
        self.log_odds = np.log(lit_side / dark_side)[neighbours.ravel()]


def log_chance(lit: Array) -> float:
    """A stand-in for either prior, which cannot be evaluated: how well each pixel of a support is
    foretold by the three before it.
    """
    padded = np.pad(lit, ((1, 0), (1, 0))).astype(np.intp)
    context = padded[:-1, :-1] + 2 * padded[:-1, 1:] + 4 * padded[1:, :-1]
    counts = np.bincount(np.ravel(2 * context + lit), minlength=16).reshape(-1, 2)
    return float(np.sum(counts * np.log((counts + 0.5) / (counts.sum(axis=1)[:, None] + 1))))


@lru_cache(maxsize=8)
def _eigenbasis(side: int, scale: float) -> tuple[Array, Array]:
    """The eigenvalues of one axis's kernel that matter, largest first, and a vector in each row."""
    places = np.arange(side)
    values, vectors = np.linalg.eigh(np.exp(-(np.subtract.outer(places, places) ** 2) / scale))
    kept = np.flatnonzero(values > _NEGLIGIBLE * values[-1])[::-1]
    return values[kept], np.ascontiguousarray(vectors.T[kept])


@kernel
def _draw_field(
    lit: Array,
    weights: Array,
    down: Array,
    across: Array,
    variances: Array,
    normals: Array,
    coefficients: Array,
    field: Array,
) -> None:
    """Draw each coefficient c of f = mean + Σ c·b in turn, in place, from its Gaussian conditional:

        precision = 1/λ + Σ q·b²        precision·mean = Σ b·(z − ½ − q·(f − c·b))

    with z `lit`, q the Pólya-Gamma `weights`, λ `variances`, and b a row of `down` times one of
    `across`. The sums down the image are shared by a whole row of coefficients.
    """
    height, width = field.shape
    pull, stiffness, change = np.empty(width), np.empty(width), np.empty(width)
    for row in range(len(down)):
        pull[:], stiffness[:], change[:] = 0, 0, 0
        for y in range(height):
            u = down[row, y]
            for x in range(width):
                pull[x] += u * (lit[y, x] - 0.5 - weights[y, x] * field[y, x])
                stiffness[x] += u * u * weights[y, x]
        for column in range(len(across)):
            if variances[row, column] == 0:
                break
            v, old = across[column], coefficients[row, column]
            match, curvature = 0.0, 0.0
            for x in range(width):
                match += v[x] * (pull[x] - stiffness[x] * change[x])
                curvature += v[x] * v[x] * stiffness[x]
            precision = curvature + 1 / variances[row, column]
            new = (match + curvature * old) / precision + normals[row, column] / np.sqrt(precision)
            coefficients[row, column] = new
            for x in range(width):
                change[x] += (new - old) * v[x]
        for y in range(height):
            for x in range(width):
                field[y, x] += down[row, y] * change[x]
