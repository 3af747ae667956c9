"""The readings as a sampler needs them: one column for each unknown, in units near 1."""

from dataclasses import dataclass

import numpy as np

from cgi_rig.patterns.source import Array, Shape
from cgi_rig.solvers.model.linear import Eigenvalues
from cgi_rig.solvers.model.matrix import pixel_columns
from cgi_rig.solvers.model.problem import Problem

_USUAL_LIT_SHARE = 0.15
_COMMON_SHARE = 0.1  # of the patterns' power: more than zero-mean patterns have by chance
_DISTINCT = 1e-3


@dataclass(frozen=True, eq=False)
class Design:
    """data = columnsᵀ·values + noise, with the pixels first and then the nuisance terms.

    Projecting a term out costs a reading, so each is a column that the sampler may leave unused.
    The exception is the constant under patterns that are not zero-mean: all their columns share
    it, so that no pixel could move alone.
    """

    shape: Shape
    columns: Array
    powers: Array
    data: Array
    size: int
    """The independent readings."""
    image_unit: float
    bucket_unit: float
    background: Array
    """How much each nuisance term adds to every pixel."""

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def power(self) -> float:
        """That of a reading, beside the nuisance terms."""
        terms = self.columns[self.pixels :]
        return float(np.mean((self.data - (terms @ self.data) @ terms) ** 2, dtype=np.float64))

    def image(self, values: Array) -> Array:
        flat = values[..., : self.pixels] + values[..., self.pixels :] @ self.background[:, None]
        return np.asarray(self.image_unit * flat, dtype=np.float64)


def design_for(
    problem: Problem, eigenvalues: Eigenvalues, image_unit: float | None = None
) -> Design:
    """`image_unit` is that of an earlier design, whose chains are to be carried on."""
    weights, pixels = problem.weights, problem.pixels
    terms = weights * np.vstack([problem.sums, problem.slow.T])
    columns = pixel_columns(problem, spare=len(terms))
    data, constant = weights * problem.buckets, weights / np.linalg.norm(weights)
    common = columns[:pixels] @ constant.astype(np.float32)
    centred = common @ common > _COMMON_SHARE * _powers(columns[:pixels]).sum()
    lengths = np.linalg.norm(terms, axis=1)
    if centred:
        for column, share in zip(columns, common, strict=False):
            column -= share * constant.astype(np.float32)
        data, terms = (v - (v @ constant)[..., None] * constant for v in (data, terms))

    # A term that the others already hold, or that the centring took, is left as zeros.
    length = np.sqrt(_powers(columns[:pixels]).mean(dtype=np.float64))
    columns[:pixels] /= np.float32(length)
    basis, background = np.zeros_like(terms), np.zeros(len(terms))
    for position, term in enumerate(terms):
        own = term - basis.T @ (basis @ term)
        if np.linalg.norm(own) > _DISTINCT**2 * lengths[position] > 0:
            basis[position] = own / np.linalg.norm(own)
    columns[pixels:] = basis
    if basis[0].any():
        background[0] = length / np.linalg.norm(terms[0])

    if image_unit is None:
        image_unit = float(np.sqrt(eigenvalues.image_variance(problem) / _USUAL_LIT_SHARE))
    unit = float(image_unit * length)
    data = (data / unit).astype(np.float32)
    size = len(data) - int(centred)
    return Design(
        problem.shape, columns, _powers(columns), data, size, image_unit, unit, background
    )


def _powers(columns: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", columns, columns))
