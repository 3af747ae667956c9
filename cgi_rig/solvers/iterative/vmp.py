"""`vmp`: a K-SVD dictionary with three-level variational message passing as the prior."""

from numpy.typing import ArrayLike

from cgi_rig.solvers.iterative.admm import Admm
from cgi_rig.solvers.iterative.bayesian import Bayesian, Scheme
from cgi_rig.solvers.model.linear import Eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.priors.dictionary import checked_dictionary, shipped_dictionary
from cgi_rig.solvers.priors.patch_prior import PatchPrior


class Vmp(Bayesian):
    """`dictionary` is one made by `cgi-rig train`; the default ships with the package."""

    def __init__(self, dictionary: ArrayLike | None = None) -> None:
        super().__init__()
        self._atoms = shipped_dictionary() if dictionary is None else checked_dictionary(dictionary)

    def start(self, problem: Problem, eigenvalues: Eigenvalues) -> Scheme:
        return Admm(PatchPrior(problem.shape, self._atoms), problem, eigenvalues)
