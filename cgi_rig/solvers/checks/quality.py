"""How well an image predicts readings that it was not fitted to: a check that needs no truth."""

from collections.abc import Callable

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.model.linear import PROBE_SEED
from cgi_rig.solvers.model.outliers import by_coarseness, robust_spread
from cgi_rig.solvers.model.problem import MIN_READINGS, Problem
from cgi_rig.solvers.model.result import Fit, Result

_FOLDS = 8
_ENOUGH_LEFT_OUT = 500
_CHANCE_SIGMAS, _CERTAIN_SIGMAS = 3.3, 5.0
_ENOUGH_TO_DENY, _ENOUGH_TO_DENY_ORDERLY = 120, 900
_MIN_READINGS = 32
_CLIP_SIGMAS = 3.0
_MAX_LEVERAGE = 0.5


def left_out_fit(
    readings: Readings, image: Array, solve: Callable[[Readings], Result], *, slow: bool = False
) -> Fit:
    """Leave out an eighth of the readings at a time, until enough have been predicted.

    A `slow` solver stops as soon as it is certain of an image, with a rougher figure.
    """
    if len(readings) < _MIN_READINGS:
        return Fit()
    problem = Problem(readings)
    folds = folds_of(problem)
    measured, predicted = np.empty(0), np.empty(0)
    for fold in range(_FOLDS):
        left_out = folds == fold
        if not left_out.any() or (~left_out).sum() < MIN_READINGS:
            return Fit()
        partial = solve(readings.select(~left_out)).image
        buckets = problem.operator.forward(np.ravel(partial - partial.mean()))
        # Offset and drift are no part of the score, so they are taken off both.
        whole, missed = (
            problem.unexplained(guess, ~left_out)[left_out] for guess in (0 * buckets, buckets)
        )
        measured, predicted = np.append(measured, whole), np.append(predicted, whole - missed)
        correlation, sigmas = _score(measured, predicted)
        if (slow or len(measured) >= _ENOUGH_LEFT_OUT) and sigmas > _CERTAIN_SIGMAS:
            break
    if sigmas > _CHANCE_SIGMAS:
        return Fit(correlation, True)
    if _rests_on_a_few(problem, image):
        return Fit(correlation)
    enough = _ENOUGH_TO_DENY_ORDERLY if _falls_with_fineness(problem) else _ENOUGH_TO_DENY
    return Fit(correlation, False if len(measured) >= enough else None)


def folds_of(problem: Problem) -> Array:
    """The turn in which each reading is left out, or −1 for never.

    A pattern's repeats and its inverse go with it, or they would give its reading away.
    """
    rng = np.random.default_rng(PROBE_SEED)
    probes = rng.standard_normal((2, problem.pixels))
    marks = np.abs([problem.operator.forward(probe - probe.mean()) for probe in probes])
    marks = np.round(1e3 * marks / (marks.std() or 1))
    kinds = np.unique(marks, axis=1, return_inverse=True)[1].ravel()
    folds = rng.permutation(kinds.max() + 1)[kinds] % _FOLDS
    # The image's mean may rest on one all-on reading.
    unusual = (problem.sums - problem.sums.mean()) ** 2
    return np.where(unusual > _MAX_LEVERAGE * unusual.sum(), -1, folds)


def _rests_on_a_few(problem: Problem, image: Array) -> bool:
    """Whether a few readings make a picture with no negative light. No other can predict those."""
    sizes = np.sort(np.abs(problem.data))
    rest = sizes[: -(1 + len(sizes) // 50)]
    rest_share = (rest @ rest) / (sizes @ sizes or 1)
    rest_is_noise = np.sqrt(np.mean(rest**2)) < 1.1 * robust_spread(rest)
    few = rest_share < (0.7 if rest_is_noise else 0.05)
    return bool(few and np.quantile(image, 0.05) > -0.3 * image.max())


def _falls_with_fineness(problem: Problem) -> bool:
    """Coarse patterns with larger buckets than fine ones speak for an image by themselves."""
    if (coarse_first := by_coarseness(problem)) is None:
        return False
    coarse, *_, fine = np.array_split(problem.data[coarse_first], 4)
    return bool(np.std(coarse) > 2 * np.std(fine) and robust_spread(coarse) > robust_spread(fine))


def _score(measured: Array, predicted: Array) -> tuple[float, float]:
    """The correlation, and how many times it exceeds chance.

    Both are clipped, or a few coarse Walsh patterns would decide everything.
    """

    def tamed(values: Array) -> Array:
        values = values - np.median(values)
        limit = max(_CLIP_SIGMAS * robust_spread(values), np.quantile(np.abs(values), 0.97))
        values = np.clip(values, -limit, limit)
        return np.asarray((values - values.mean()) / (values.std() or 1.0))

    products = tamed(measured) * tamed(predicted)
    sigmas = products.sum() / (np.linalg.norm(products - products.mean()) or 1.0)
    return float(products.mean()), float(sigmas)
