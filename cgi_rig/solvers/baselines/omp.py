"""`omp`: orthogonal matching pursuit, by scikit-learn."""

import warnings

import numpy as np
from sklearn.linear_model import orthogonal_mp

from cgi_rig.arguments import whole_number
from cgi_rig.solvers.baselines.sparse import Sparse
from cgi_rig.solvers.baselines.tuning import Detail, Fitter
from cgi_rig.solvers.model.linear import Eigenvalues
from cgi_rig.solvers.model.problem import Problem


class Omp(Sparse):
    """It adds atoms until the misfit is down to the level, or until there are `sparsity`."""

    def __init__(
        self, basis: str | None = None, level: float | None = None, sparsity: int | None = None
    ) -> None:
        self._sparsity = None if sparsity is None else whole_number("sparsity", sparsity, 1, 10**7)
        super().__init__(basis, 1.0 if self._sparsity else level)

    def fitter(self, problem: Problem, eigenvalues: Eigenvalues) -> Fitter:
        atoms, lengths = self.atoms(problem)
        data = (problem.data / problem.spread).astype(np.float32)

        def fit(level: float) -> Detail:
            stop: dict[str, float] = {"tol": level**2 * problem.size}
            if self._sparsity:
                stop = {"n_nonzero_coefs": min(self._sparsity, problem.size, problem.pixels)}
            with warnings.catch_warnings():  # running out of useful atoms is a fine way to end
                warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")
                codes = orthogonal_mp(atoms.T, data, precompute=False, **stop)
            return Detail(self.to_image(problem, problem.spread * codes / lengths))

        return fit
