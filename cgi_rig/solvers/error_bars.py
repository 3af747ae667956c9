"""Each pixel's error, from measuring the result again in simulation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cgi_rig.patterns import operator_for
from cgi_rig.patterns.source import Array, Basis
from cgi_rig.solvers.linear import PROBE_SEED, Spectrum
from cgi_rig.solvers.problem import Problem
from cgi_rig.solvers.readings import Readings
from cgi_rig.solvers.result import Result

# A result has only detail that the patterns can see. Moved across them, it has some that they miss.
_SHIFTS = ((1, 2), (-2, 1), (-1, -3), (3, -1))
_SMOOTHING_PX = 1.2
_EVEN_SHARE = 0.05  # of the mean square error, for faint detail that the result has lost
_UNSEEN_EXPONENT = 10
_HANDFUL = 50
_CALIBRATION = 1.2  # gives 90% coverage on pictures that neither training nor the benchmark uses


def simulated_std(
    readings: Readings, result: Result, unseen: float, solve: Callable[[Readings], Result]
) -> Array:
    """The errors of solving shifted copies of a result, scaled by how much easier those were.

    The measure of that is how well each solve predicts readings.
    """
    from scipy import ndimage

    rng, operator = np.random.default_rng(PROBE_SEED), operator_for(readings.patterns)
    noise = (result.noise_std or 0.0) if readings.noise is None else readings.noise
    squares, missed = np.zeros_like(result.image), []
    for shift in _SHIFTS:
        moved = ndimage.shift(result.image, shift, order=0, mode="reflect")
        buckets = operator.forward(moved.ravel()) + noise * rng.standard_normal(len(readings))
        again = solve(replace(readings, buckets=buckets))
        squares += ndimage.shift(
            (again.image - moved) ** 2, np.negative(shift), order=0, mode="reflect"
        )
        missed.append(again.prediction_std or 0.0)
    squares = ndimage.gaussian_filter(squares, _SMOOTHING_PX) + _EVEN_SHARE * squares.mean()
    harder = (result.prediction_std or 0.0) / np.mean(missed) if any(missed) else 1.0
    variances = (_CALIBRATION * harder) ** 2 * squares / len(_SHIFTS)
    return np.asarray(np.sqrt(variances + unseen))


def unseen_variance(problem: Problem, spectrum: Spectrum, prediction_std: float) -> float:
    """A pixel's error that no simulation shows: a result from very few readings is nearly blank."""
    if spectrum.rank < _HANDFUL and not isinstance(problem.readings.patterns.source, Basis):
        missed = float(problem.data.var())
    else:
        missed = spectrum.random * prediction_std**2
    missed = max(missed - (problem.known_noise_variance or 0.0), 0.0)
    share = (1 - spectrum.rank / problem.pixels) ** _UNSEEN_EXPONENT
    return float(share * missed * problem.size / spectrum.trace)
