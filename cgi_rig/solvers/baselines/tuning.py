"""Solvers with one knob, the misfit that they allow, which is set from the readings alone."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.held_out import folds_of, held_out_fit
from cgi_rig.solvers.linear import Spectrum, measure_spectrum
from cgi_rig.solvers.noise import noise_from_quiet_areas
from cgi_rig.solvers.options import positive
from cgi_rig.solvers.problem import MIN_READINGS, Problem
from cgi_rig.solvers.readings import Readings
from cgi_rig.solvers.result import OnProgress, Result, unwatched

_LEVELS = (0.85, 0.7, 0.5, 0.35, 0.25, 0.125, 0.06, 0.02, 0.004)
_PATIENCE = 2
_ENOUGH_HELD_OUT = 60


@dataclass(frozen=True, eq=False)
class Estimate:
    """A flat image, whose mean is of no account."""

    image: Array
    find_std: Callable[[], Array] | None = None


Fitter = Callable[[float], Estimate]
"""Solves for a noise level, given as a share of the root mean square of the data."""


class Tuned(ABC):
    """`level` fixes the noise to assume, as a share of the spread of the buckets."""

    def __init__(self, level: float | None = None) -> None:
        self._level = None if level is None else positive("level", level)

    @abstractmethod
    def fitter(self, problem: Problem, spectrum: Spectrum) -> Fitter: ...

    def settled(self, problem: Problem) -> Self:
        """A copy, with any other choice that was open made."""
        return copy.copy(self)

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        problem = Problem(readings)
        spectrum = measure_spectrum(problem)
        if spectrum.trace <= 0 or problem.blank:
            return problem.blank_result()
        settled = self.settled(problem)
        level = settled._level = self._level or settled._tune(problem, spectrum, on_progress)
        estimate = settled.fitter(problem, spectrum)(level)
        image, notes = problem.with_mean(estimate.image, problem.spread)
        on_progress(1.0)
        fit = partial(held_out_fit, readings, image, settled.solve, slow=True)
        return Result(image, len(readings), notes=notes, find_std=estimate.find_std, find_fit=fit)

    def _tune(self, problem: Problem, spectrum: Spectrum, on_progress: OnProgress) -> float:
        """The level that best predicts readings left out.

        One orthogonal pattern says little about another, so for those it is the noise itself.
        """
        if spectrum.flat and (quiet := noise_from_quiet_areas(problem)):
            noise = min(problem.known_noise_variance or quiet.likely, quiet.at_most)
            return max(math.sqrt(noise) / problem.spread, _LEVELS[-1])
        trials, errors = [], []
        for held in _held_out_lots(problem):
            if not (rest := Problem(problem.readings.select(~held))).blank:
                trials.append((held, self.fitter(rest, spectrum.resized(rest))))
        for level in _LEVELS:
            errors.append(sum(_missed(problem, held, fit(level).image) for held, fit in trials))
            on_progress(0.8 * len(errors) / len(_LEVELS))
            if len(errors) > _PATIENCE and min(errors[-_PATIENCE:]) > min(errors):
                break
        return _LEVELS[int(np.argmin(errors))]


def _held_out_lots(problem: Problem) -> Iterator[Array]:
    folds, count = folds_of(problem), 0
    for fold in np.unique(folds[folds >= 0]):
        held = folds == fold
        if count < _ENOUGH_HELD_OUT and np.sum(~held) > MIN_READINGS:
            count += held.sum()
            yield held


def _missed(problem: Problem, held: Array, image: Array) -> float:
    errors = problem.weights * problem.unexplained(problem.operator.forward(image), ~held)
    return float(errors[held] @ errors[held])
