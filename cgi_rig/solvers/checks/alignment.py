"""Readings that run a few patterns early or late, found by how well they predict each other."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers import make_solver
from cgi_rig.solvers.model.outliers import by_coarseness
from cgi_rig.solvers.model.problem import Problem

_ORDERED_READINGS = 1200  # the coarse ones say most, and the fine ones add noise
_TRIED = 3
_SLIGHT = 0.2
# These three are in Fisher's z of the left-out correlation.
_CLEARLY_BETTER = 0.2
_BY_CHANCE = 3.0  # over the root of the readings
_ALL_ON_IS_BRIGHTEST = 0.3
_LEAST_COVERAGE = 0.15  # in a scan a shift only moves the picture


def best_shift(candidates: Mapping[int, Readings]) -> int:
    """The key of the readings that fit their patterns: 0, if offered, unless another is clearly
    better. A quick measure picks the likeliest, and solves with readings left out decide.
    """
    problem = Problem(candidates[nearest := min(candidates, key=abs)])
    if problem.blank or problem.coverage < _LEAST_COVERAGE:
        return 0
    coarse_first = by_coarseness(problem)
    ordered = coarse_first is not None
    if coarse_first is not None and np.median(coarse_first[:300]) < _ORDERED_READINGS / 2:
        candidates = {s: r.select(slice(_ORDERED_READINGS)) for s, r in candidates.items()}
    promise, bonus = {}, {}
    for shift, readings in candidates.items():
        promise[shift] = _promise(problem := Problem(readings), ordered)
        bonus[shift] = _ALL_ON_IS_BRIGHTEST * _all_on_is_brightest(problem)
    likeliest = sorted(promise, key=promise.__getitem__, reverse=True)[: _TRIED if ordered else 1]
    if len(tried := {nearest, *likeliest, *filter(bonus.__getitem__, bonus)}) == 1 and nearest == 0:
        return 0

    results = {shift: make_solver().solve(candidates[shift]) for shift in sorted(tried, key=abs)}
    if bonus.get(0) and np.quantile(own := results[0].image, 0.01) > -_SLIGHT * own.max():
        return 0  # as they stand, the readings are those of a real object
    fits = {
        shift: np.arctanh(np.clip(np.nan_to_num(result.quality), -0.99, 0.99)) + bonus[shift]
        for shift, result in results.items()
    }
    best = max(fits, key=fits.__getitem__)
    margin = _CLEARLY_BETTER + _BY_CHANCE / np.sqrt(len(candidates[best]))
    return best if results[best].has_image and fits[best] > fits.get(0, -np.inf) + margin else 0


def _promise(problem: Problem, ordered: bool) -> float:
    """How smooth the patterns add up to be, with no outlier able to sway that."""
    buckets = problem.buckets if ordered else problem.data
    buckets = buckets - ndimage.median_filter(buckets, 101, mode="mirror")
    usual = ndimage.median_filter(np.abs(buckets), 31, mode="mirror")
    tamed = np.clip(buckets, -6 * usual, 6 * usual) / np.sqrt(usual + 1e-9 * usual.max() + 1e-300)
    picture = problem.adjoint(tamed).reshape(problem.shape)
    if ordered:
        return float(picture.std() / (_steps(picture).mean() or 1))
    blur = max(1.0, 1.2 * np.sqrt(problem.pixels / len(buckets)))
    return float(ndimage.gaussian_filter(picture, blur).var() / (picture.var() or 1))


def _steps(picture: Array) -> Array:
    return np.hypot(*(np.diff(picture, axis=k, append=picture.take([-1], k)) for k in (0, 1)))


def _all_on_is_brightest(problem: Problem) -> bool:
    buckets, sums = problem.buckets, problem.sums
    all_on = np.flatnonzero(sums > 0.99 * problem.pixels * problem.readings.patterns.on)
    if len(all_on) != 1:
        return False
    heights = buckets - np.median(buckets)
    return bool(heights[all_on[0]] > 0.98 * np.abs(heights).max())
