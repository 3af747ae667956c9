"""Each pixel's error, from measuring the result again in simulation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cgi_rig.patterns.source import Array, Basis
from cgi_rig.readings import Readings
from cgi_rig.solvers.model.linear import PROBE_SEED, Eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.model.result import Result

# A result has only detail that the patterns can see. Moved across them, it has some that they miss.
_SHIFTS = ((1, 2), (-2, 1), (-1, -3), (3, -1))
_SMOOTHING_PX = 1.2
_EVEN_SHARE = 0.05  # of the mean square error, for faint detail that the result has lost
_UNSEEN_EXPONENT = 10
CALIBRATION = 1.3  # for 90% coverage, by scripts/fit_error_bars.py


def simulated_std(
    problem: Problem, eigenvalues: Eigenvalues, result: Result, solve: Callable[[Readings], Result]
) -> Array:
    """The errors of solving shifted copies of a result, scaled by how much easier those were.

    The measure of that is how well each solve predicts readings.
    """
    from scipy import ndimage

    rng, readings, operator = np.random.default_rng(PROBE_SEED), problem.readings, problem.operator
    noise = (result.noise_std or 0.0) if problem.noise is None else problem.noise
    squares, missed = np.zeros_like(result.image), []
    coarseness = max(1, round(np.sqrt(result.image.size / len(readings)) / 2.5))
    for shift in coarseness * np.array(_SHIFTS):
        moved = ndimage.shift(result.image, shift, order=0, mode="reflect")
        buckets = operator.forward(moved.ravel()) + noise * rng.standard_normal(len(readings))
        again = solve(replace(readings, buckets=buckets[:, None]))
        squares += ndimage.shift(
            (again.image - moved) ** 2, np.negative(shift), order=0, mode="reflect"
        )
        missed.append(again.prediction_std or 0.0)
    squares = ndimage.gaussian_filter(squares, _SMOOTHING_PX) + _EVEN_SHARE * squares.mean()
    harder = (result.prediction_std or 0.0) / np.mean(missed) if any(missed) else 1.0
    variances = (CALIBRATION * harder) ** 2 * squares / len(_SHIFTS)
    return np.asarray(np.sqrt(variances + _unseen_variance(problem, eigenvalues, result)))


def _unseen_variance(problem: Problem, eigenvalues: Eigenvalues, result: Result) -> float:
    """A pixel's error that no simulation shows: a result from very few readings is nearly blank.

    Blank images are easy to measure again, so take what the result leaves unexplained for detail.
    """
    total, noise = float(problem.data.var()), problem.known_noise_variance or 0.0
    misfit = float(np.var(problem.data - problem.forward(result.image.ravel())))
    sampled = eigenvalues.rank / problem.pixels
    if isinstance(problem.readings.patterns.source, Basis):
        missed = 2 * sampled * max(misfit - noise, 0.0) * misfit / total  # the strong part is in
    else:
        variance = float(np.var(result.image)) * eigenvalues.trace / problem.size
        predicted = (result.prediction_std or 0.0) ** 2 if eigenvalues.random else total - variance
        missed = max(predicted - noise, 0.0) * (1 - sampled) ** _UNSEEN_EXPONENT
    return float(missed * problem.size / eigenvalues.trace)
