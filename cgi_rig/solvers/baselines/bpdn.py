"""`bpdn`: basis pursuit denoising."""

from cgi_rig.solvers.baselines.sparse import Sparse, sparsest_codes
from cgi_rig.solvers.baselines.tuning import Estimate, Fitter
from cgi_rig.solvers.linear import Spectrum
from cgi_rig.solvers.problem import Problem

_STEPS = 2000


class Bpdn(Sparse):
    def fitter(self, problem: Problem, spectrum: Spectrum) -> Fitter:
        def fit(level: float) -> Estimate:
            codes = sparsest_codes(problem, self.transform, level, _STEPS)
            return Estimate(self.to_image(problem, codes))

        return fit
