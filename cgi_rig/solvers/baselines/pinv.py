"""`pinv`: the smallest image among those that fit the buckets best."""

from functools import partial

from scipy.sparse.linalg import LinearOperator, lsqr

from cgi_rig.arguments import whole_number
from cgi_rig.readings import Readings
from cgi_rig.solvers.checks.quality import left_out_fit
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.model.result import OnProgress, Result, unwatched

_TOLERANCE = 1e-9


class Pinv:
    """By LSQR, which for Walsh or Fourier patterns takes a few fast transforms.

    Its limit of `iterations` leaves out the weakest directions, as a cut-off in the SVD would.
    """

    def __init__(self, iterations: int = 200) -> None:
        self._iterations = whole_number("iterations", iterations, 1, 10**6)

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        problem = Problem(readings)
        forward, adjoint = problem.operator.forward, problem.operator.adjoint
        matrix = LinearOperator((len(readings), problem.pixels), forward, adjoint, dtype=float)
        flat, *_ = lsqr(
            matrix, problem.buckets, atol=_TOLERANCE, btol=_TOLERANCE, iter_lim=self._iterations
        )
        image = flat.reshape(problem.shape)
        on_progress(1.0)
        return Result(
            image, len(readings), find_fit=partial(left_out_fit, readings, image, self.solve)
        )
