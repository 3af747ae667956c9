"""`bcs` and `bcs-laplace`: sparse Bayesian learning, one atom's variance at a time."""

from functools import partial

import numpy as np

from cgi_rig import limits
from cgi_rig.patterns.source import Array
from cgi_rig.solvers.baselines.sparse import Sparse
from cgi_rig.solvers.baselines.tuning import Detail, Fitter
from cgi_rig.solvers.model.linear import Eigenvalues
from cgi_rig.solvers.model.problem import Problem

_LEAST_GAIN = 0.5  # in log marginal likelihood
_STEPS_PER_READING = 4


class Bcs(Sparse):
    """Ji, Xue and Carin (2008), with the fast updates of Tipping and Faul."""

    laplace = False

    def fitter(self, problem: Problem, eigenvalues: Eigenvalues) -> Fitter:
        limits.check_matrix_bytes(8 * problem.pixels * len(problem.data))
        atoms, lengths = self.atoms(problem)
        atoms = atoms.astype(np.float64)  # at low noise the updates cancel to five digits
        data, units = problem.data / problem.spread, problem.spread / lengths

        def std(model: _Model) -> Array:
            values, vectors = np.linalg.eigh(model.covariance)
            variance, codes = np.zeros(problem.pixels), np.zeros(problem.pixels)
            for direction in (vectors * np.sqrt(np.maximum(values, 0))).T:
                codes[model.tried] = direction
                variance += self.to_image(problem, units * codes) ** 2
            return np.sqrt(variance).reshape(problem.shape)

        def fit(level: float) -> Detail:
            model = _Model(atoms, data, level**-2)
            for _ in range(_STEPS_PER_READING * len(data)):
                if not model.improve(self.laplace):
                    break
            return Detail(self.to_image(problem, units * model.codes), partial(std, model))

        return fit


class BcsLaplace(Bcs):
    """Babacan, Molina and Katsaggelos (2010): each variance has an exponential prior."""

    laplace = True


class _Model:
    """The data have covariance C = I/β + Σ γᵢφᵢφᵢᵀ, with Sᵢ = φᵢᵀC⁻¹φᵢ and Qᵢ = φᵢᵀC⁻¹y.

    β is `precision`, γ `_variances`, S `_sparsity` and Q `_quality`. C⁻¹ is kept as βI − β²ΦΣΦᵀ
    over the atoms `tried`, whose codes have the `covariance` Σ.
    """

    def __init__(self, atoms: Array, data: Array, precision: float) -> None:
        self._atoms, self._precision = atoms, precision
        self._variances = np.zeros(len(atoms))
        self._sparsity = precision * np.einsum("ij,ij->i", atoms, atoms)
        self._quality = precision * (atoms @ data)
        self.tried: list[int] = []
        self.covariance = np.zeros((0, 0))
        self._overlaps = np.empty((16, len(atoms)))  # of each atom tried with all, and spare rows

    @property
    def codes(self) -> Array:
        return np.asarray(self._variances * self._quality)

    def improve(self, laplace: bool) -> bool:
        """Add, drop or reweigh the atom that gains most. Returns whether that was worth doing.

        With s and q for C less the atom, and t = 1 + γs, twice the log likelihood is
        q²γ/t − log t − λγ, which is largest where λt² + st = q².
        """
        old = self._variances
        rate = 2 * max(int(np.count_nonzero(old)) - 1, 0) / (old.sum() or 1) if laplace else 0.0
        if (without := 1 - old * self._sparsity).min() <= 0:  # rounding has caught up with it
            return False
        s, q2 = np.maximum(self._sparsity / without, 1e-9), (self._quality / without) ** 2
        new = np.maximum(2 * q2 / (s + np.sqrt(s**2 + 4 * rate * q2)) - 1, 0) / s
        after, before = (q2 * v / (1 + v * s) - np.log1p(v * s) - rate * v for v in (new, old))
        best = int(np.argmax(after - before))
        if after[best] - before[best] < 2 * _LEAST_GAIN:
            return False
        self._set(best, new[best])
        return True

    def _set(self, atom: int, variance: float) -> None:
        if atom not in self.tried:
            if len(self.tried) == len(self._overlaps):
                self._overlaps = np.vstack([self._overlaps, self._overlaps])
            self._overlaps[len(self.tried)] = self._atoms @ self._atoms[atom]
            self.tried.append(atom)
            self.covariance = np.pad(self.covariance, (0, 1))
        overlaps = self._overlaps[: len(self.tried)]
        mixture = -self._precision * self.covariance @ overlaps[:, atom]  # C⁻¹φ = βΦ·mixture
        mixture[self.tried.index(atom)] += 1
        matches = self._precision * mixture @ overlaps
        change = variance - self._variances[atom]
        weight = change / (1 + change * self._sparsity[atom])
        self.covariance += np.outer(weight * mixture, mixture)
        self._quality -= weight * self._quality[atom] * matches
        self._sparsity -= weight * matches**2
        self._variances[atom] = variance
