"""Images that are sparse in a basis: the pixels themselves, or cosines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import fft

from cgi_rig.errors import look_up
from cgi_rig.patterns.source import Array
from cgi_rig.solvers.baselines.pursuit import least_l1
from cgi_rig.solvers.baselines.tuning import Tuned
from cgi_rig.solvers.model.matrix import pixel_columns
from cgi_rig.solvers.model.problem import Problem

_ROUGH_LEVEL, _ROUGH_STEPS = 0.02, 80
_SEEN, _BY_CHANCE = 0.8, 3.5


@dataclass(frozen=True)
class SparseBasis:
    """Orthonormal, over the first two axes."""

    analyse: Callable[[Array], Array]
    synthesise: Callable[[Array], Array]
    handicap: float = 1.0


_COSINES = {"axes": (0, 1), "norm": "ortho"}
SPARSE_BASES = {
    "dct": SparseBasis(partial(fft.dctn, **_COSINES), partial(fft.idctn, **_COSINES)),
    "pixels": SparseBasis(np.asarray, np.asarray, 1.15),  # where in doubt, cosines fail more gently
}


class Sparse(Tuned):
    """Without a `basis`, it takes the one in which the readings have the sparser solution."""

    def __init__(self, basis: str | None = None, level: float | None = None) -> None:
        super().__init__(level)
        self._choices = list(SPARSE_BASES.values())
        if basis is not None:
            self._choices = [look_up("basis", basis, SPARSE_BASES)]

    def settled(self, problem: Problem) -> Self:
        def norm(transform: SparseBasis) -> float:
            codes = sparsest_codes(problem, transform, _ROUGH_LEVEL, _ROUGH_STEPS)
            return transform.handicap * float(np.sum(np.sqrt(np.abs(codes))))

        twin = super().settled(problem)
        if len(self._choices) > 1:
            twin._choices = [min(self._choices, key=norm)]
        return twin

    @property
    def transform(self) -> SparseBasis:
        return self._choices[0]

    def to_image(self, problem: Problem, codes: Array) -> Array:
        return self.transform.synthesise(codes.reshape(problem.shape)).ravel()

    def atoms(self, problem: Problem) -> tuple[Array, Array]:
        """Each atom's buckets in a row, of unit length, and the lengths that they had."""
        columns = pixel_columns(problem)
        nuisance = problem.nuisance.astype(np.float32)
        columns -= columns @ nuisance @ nuisance.T
        columns = self.transform.analyse(columns.reshape(*problem.shape, -1))
        columns = columns.reshape(problem.pixels, -1)
        lengths = np.linalg.norm(columns, axis=1)
        # Coarse patterns barely see fine atoms, whose codes would blow up.
        strong = np.sort(lengths)[-max(1, min(problem.size, problem.pixels) // 2)]
        unseen = lengths <= strong * max(_SEEN - _BY_CHANCE / np.sqrt(problem.size), 0.01)
        columns[unseen], lengths[unseen] = 0, 1
        columns /= lengths[:, None]
        return columns, lengths


def sparsest_codes(problem: Problem, transform: SparseBasis, level: float, steps: int) -> Array:
    """The codes of least ℓ₁ norm among those that fit the data to within a level."""
    data = problem.data / (length := np.linalg.norm(problem.data))
    gain = np.linalg.norm(problem.adjoint(data))

    def forward(codes: Array) -> Array:
        return problem.forward(transform.synthesise(codes.reshape(problem.shape)).ravel() / gain)

    def adjoint(buckets: Array) -> Array:
        return transform.analyse(problem.adjoint(buckets / gain).reshape(problem.shape)).ravel()

    codes = least_l1(forward, adjoint, data, min(level, 0.99), steps)
    return np.asarray(codes * length / gain)
