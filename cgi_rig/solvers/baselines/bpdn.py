"""`bpdn`: basis pursuit denoising, by SPGL1."""

from cgi_rig.solvers.baselines.sparse import Sparse, least_l1
from cgi_rig.solvers.baselines.tuning import Estimate, Fitter
from cgi_rig.solvers.linear import Spectrum
from cgi_rig.solvers.problem import Problem

_STEPS = 400


class Bpdn(Sparse):
    def fitter(self, problem: Problem, spectrum: Spectrum) -> Fitter:
        def fit(level: float) -> Estimate:
            codes = least_l1(problem, self.transform, level, _STEPS)
            return Estimate(self.to_image(problem, codes))

        return fit
