"""Solvers with one knob, the misfit that they allow, which is set from the readings alone."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from cgi_rig.arguments import positive
from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.checks.quality import folds_of, left_out_fit
from cgi_rig.solvers.model.linear import Eigenvalues, measure_eigenvalues
from cgi_rig.solvers.model.noise import noise_from_quiet_areas
from cgi_rig.solvers.model.problem import MIN_READINGS, Problem
from cgi_rig.solvers.model.result import OnProgress, Result, unwatched

_LEVELS = (0.85, 0.7, 0.5, 0.35, 0.25, 0.125, 0.06, 0.02, 0.004)
_PATIENCE = 2
_ENOUGH_LEFT_OUT = 60


@dataclass(frozen=True, eq=False)
class Detail:
    """A flat image, whose mean is of no account."""

    image: Array
    find_std: Callable[[], Array] | None = None


Fitter = Callable[[float], Detail]
"""Solves for a noise level, given as a share of the root mean square of the data."""


class Tuned(ABC):
    """`level` fixes the noise to assume, as a share of the spread of the buckets."""

    def __init__(self, level: float | None = None) -> None:
        self._level = None if level is None else positive("level", level)

    @abstractmethod
    def fitter(self, problem: Problem, eigenvalues: Eigenvalues) -> Fitter: ...

    def settled(self, problem: Problem) -> Self:
        """A copy, with any other choice that was open made."""
        return copy.copy(self)

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        problem = Problem(readings)
        eigenvalues = measure_eigenvalues(problem)
        if eigenvalues.trace <= 0 or problem.blank:
            return problem.blank_result()
        settled = self.settled(problem)
        level = settled._level = self._level or settled._tune(problem, eigenvalues, on_progress)
        estimate = settled.fitter(problem, eigenvalues)(level)
        image, notes = problem.with_mean(estimate.image, problem.spread)
        on_progress(1.0)
        fit = partial(left_out_fit, readings, image, settled.solve, slow=True)
        return Result(image, len(readings), notes=notes, find_std=estimate.find_std, find_fit=fit)

    def _tune(self, problem: Problem, eigenvalues: Eigenvalues, on_progress: OnProgress) -> float:
        """The level that best predicts readings left out.

        One orthogonal pattern says little about another, so for those it is the noise itself.
        """
        if eigenvalues.flat and (quiet := noise_from_quiet_areas(problem)):
            noise = min(problem.known_noise_variance or quiet.likely, quiet.at_most)
            return max(math.sqrt(noise) / problem.spread, _LEVELS[-1])
        trials, errors = [], []
        for left_out in _left_out_lots(problem):
            if not (rest := Problem(problem.readings.select(~left_out))).blank:
                trials.append((left_out, self.fitter(rest, eigenvalues.resized(rest))))
        for level in _LEVELS:
            errors.append(
                sum(_missed(problem, left_out, fit(level).image) for left_out, fit in trials)
            )
            on_progress(0.8 * len(errors) / len(_LEVELS))
            if len(errors) > _PATIENCE and min(errors[-_PATIENCE:]) > min(errors):
                break
        return _LEVELS[int(np.argmin(errors))]


def _left_out_lots(problem: Problem) -> Iterator[Array]:
    folds, count = folds_of(problem), 0
    for fold in np.unique(folds[folds >= 0]):
        left_out = folds == fold
        if count < _ENOUGH_LEFT_OUT and np.sum(~left_out) > MIN_READINGS:
            count += left_out.sum()
            yield left_out


def _missed(problem: Problem, left_out: Array, image: Array) -> float:
    errors = problem.weights * problem.unexplained(problem.operator.forward(image), ~left_out)
    return float(errors[left_out] @ errors[left_out])
