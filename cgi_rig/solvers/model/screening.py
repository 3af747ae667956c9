"""What is wrong with the readings: outliers before a solve, and outliers and gain after one."""

from dataclasses import dataclass, replace

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.model.linear import Eigenvalues
from cgi_rig.solvers.model.outliers import PICTURE_SHARE, find_errors, robust_spread
from cgi_rig.solvers.model.problem import Problem

_MIN_READINGS = 50
_MIN_COVERAGE = 0.15  # below it a few bright readings may be the whole picture
_CLEARED = 0.6  # of its supposed error: a reading predicted this well was none
_PLAIN_SIGMAS = 4.0
_MIN_TO_DOUBT = 100
_MISFIT_SIGMAS = 3.5
_CERTAIN_SIGMAS = 5.5
_DRIFT_RANGE = (0.04, 0.8)
_GAIN_SIGMAS = 2.0


class Screening:
    """The readings that are fit to use, as `problem`, and second thoughts about them.

    A trend in the buckets is projected out whatever its cause. If it is the lamp's and not stray
    light, it has also scaled the detail in each bucket. The misfit tells which; orthogonal patterns
    leave none, and their trend is taken to be the lamp's.
    """

    def __init__(self, whole: Problem, eigenvalues: Eigenvalues, earlier: Screening | None) -> None:
        self._whole, self._redundant = whole, not eigenvalues.flat or whole.size > whole.pixels
        self._supposed = _supposed_errors(whole, eigenvalues)
        self.kept: Array = self._supposed == 0
        self._lamp_drifts: bool = not self._redundant or bool(earlier and earlier._lamp_drifts)
        if earlier and self._redundant:
            self.kept[: len(earlier.kept)] &= earlier.kept
        self.problem: Problem = self._selected()
        if self.problem.blank:  # what looked like outliers is all that there is to see
            self.problem, self.kept = whole, np.ones_like(self.kept)

    def revise(self, image: Array, errors: Array) -> bool:
        """Judge the readings again by an image and its misfit. Returns whether any changed."""
        whole, problem, kept = self._whole, self.problem, self.kept.copy()
        if not kept.all():
            unexplained = whole.unexplained(whole.operator.forward(image), kept)
            kept |= np.abs(unexplained) < _CLEARED * np.abs(self._supposed)
        if self._redundant:
            kept[np.flatnonzero(self.kept)[_misfits(problem, errors)]] = False
        changed = not np.array_equal(kept, self.kept)
        if not self._lamp_drifts and (drift := _drift(problem)):
            added = (drift.gain - 1) * (problem.forward(image) + problem.weights * drift.uniform)
            self._lamp_drifts = errors @ added > _GAIN_SIGMAS * errors.std() * np.linalg.norm(added)
            changed |= self._lamp_drifts
        if changed:
            self.kept = kept
            self.problem = self._selected()
        return changed

    def _selected(self) -> Problem:
        whole = self._whole
        problem = whole if self.kept.all() else Problem(whole.readings.select(self.kept))
        if not self._lamp_drifts or not (drift := _drift(problem)):
            return problem
        # The image's mean comes from all the readings, or else from the first, all-on one.
        gain = drift.gain / (1 if self._redundant else drift.gain[problem.sums.argmax()])
        detail = problem.data / problem.weights + drift.uniform
        buckets = problem.buckets + (1 / gain - 1) * detail
        return Problem(
            replace(problem.readings, buckets=buckets[:, None]), operator=problem.operator
        )


def _supposed_errors(problem: Problem, eigenvalues: Eigenvalues) -> Array:
    """The error of each reading that looks like a dropout or a spike, and 0 for the others."""
    buckets = problem.buckets
    if len(buckets) < _MIN_READINGS or problem.coverage < _MIN_COVERAGE:
        return np.zeros(len(buckets))
    # The nuisance terms by least absolute deviations, which the outliers do not pull on.
    terms, weights = problem.nuisance / problem.weights[:, None], np.ones(len(buckets))
    ridge = 1e-15 * np.eye(terms.shape[1])
    for _ in range(8):
        left = buckets - terms @ np.linalg.solve(
            weights * terms.T @ terms + ridge, weights * terms.T @ buckets
        )
        if eigenvalues.random and np.abs(left).max() < _PLAIN_SIGMAS * left.std():
            break
        floor = np.median(np.abs(left)) + 1e-9 * np.abs(left).max() + 1e-300
        weights = floor / np.maximum(np.abs(left), floor)
    return find_errors(problem, eigenvalues, left)


def _misfits(problem: Problem, errors: Array) -> Array:
    """Outliers that hid among the buckets, but stand out once the image explains the others.

    Chance leaves a few large errors, so a few must be very large to count. Readings of unequal
    weight are fitted unequally well, and cannot be compared.
    """
    if len(errors) < _MIN_TO_DOUBT or np.ptp(problem.weights) > 0:
        return np.zeros(len(errors), dtype=bool)
    sigmas = np.abs(errors) / max(robust_spread(errors), 1e-4 * float(problem.data.std()))
    large = sigmas > _MISFIT_SIGMAS
    if large.mean() > PICTURE_SHARE:
        return np.zeros_like(large)
    return np.asarray(large if large.sum() > 3 + 0.002 * len(errors) else sigmas > _CERTAIN_SIGMAS)


@dataclass(frozen=True)
class _Drift:
    """The lamp's level over its mean, and how the image's mean moves each bucket about theirs."""

    gain: Array
    uniform: Array


def _drift(problem: Problem) -> _Drift | None:
    """The buckets' trend as a gain, if it could be one and is large enough to matter."""
    terms = np.column_stack([problem.slow, problem.sums / (np.abs(problem.sums).max() or 1)])
    fit = np.linalg.lstsq(terms, problem.buckets, 1e-6)[0]
    trend, level = terms[:, 1:-1] @ fit[1:-1], terms[:, -1].mean() * fit[-1]
    least, most = np.multiply(_DRIFT_RANGE, abs(level))
    if abs(level) < 10 * robust_spread(problem.data) or not least < np.ptp(trend) < most:
        return None
    return _Drift(1 + trend / level, terms[:, -1] * fit[-1] - level)
