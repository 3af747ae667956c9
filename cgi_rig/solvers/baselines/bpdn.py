"""`bpdn`: basis pursuit denoising."""

from cgi_rig.solvers.baselines.sparse import Sparse, sparsest_codes
from cgi_rig.solvers.baselines.tuning import Detail, Fitter
from cgi_rig.solvers.model.linear import Eigenvalues
from cgi_rig.solvers.model.problem import Problem

_STEPS = 2000


class Bpdn(Sparse):
    def fitter(self, problem: Problem, eigenvalues: Eigenvalues) -> Fitter:
        def fit(level: float) -> Detail:
            codes = sparsest_codes(problem, self.transform, level, _STEPS)
            return Detail(self.to_image(problem, codes))

        return fit
