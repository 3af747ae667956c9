"""What the iterative solvers have in common: screening, warm starts, and checks of the result."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.checks.error_bars import simulated_std
from cgi_rig.solvers.checks.quality import left_out_fit
from cgi_rig.solvers.model.linear import Eigenvalues, measure_eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.model.result import OnProgress, Result, unwatched
from cgi_rig.solvers.model.screening import Screening

_MIN_WARM_ITERATIONS = 3
_SAME_EIGENVALUES = 1.2  # the growth in readings for which it is not measured again
_ROUNDS = 4
_DIVERGED = 1.5  # times the error of predicting nothing


class Scheme(Protocol):
    """An iteration towards the image less its mean. `errors` are its misfit to each reading."""

    iterations: int
    errors: Array

    @property
    def image(self) -> Array: ...

    @property
    def noise_variance(self) -> float: ...

    @property
    def prediction_variance(self) -> float:
        """That of the error in predicting a bucket that was not measured."""

    def attach(self, problem: Problem, eigenvalues: Eigenvalues, rows: Array) -> None:
        """Carry on with these readings, which are `rows` of all that there are."""

    def step(self) -> None: ...


@dataclass(frozen=True)
class _LastSolve:
    scheme: Scheme
    screening: Screening
    eigenvalues: Eigenvalues

    def leads_to(self, count: int, eigenvalues: Eigenvalues) -> bool:
        """With more new readings than old, there is little to carry on from."""
        return (
            len(self.screening.kept) <= count < 2 * len(self.screening.kept)
            and self.eigenvalues.random == eigenvalues.random
        )


class Bayesian(ABC):
    def __init__(self) -> None:
        self._past: _LastSolve | None = None

    @abstractmethod
    def start(self, problem: Problem, eigenvalues: Eigenvalues) -> Scheme: ...

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        whole = Problem(readings)
        past = self._past
        if (
            past
            and 1 <= whole.size / past.eigenvalues.rank < _SAME_EIGENVALUES
            and whole.size < whole.pixels
        ):
            return self._solve(whole, past.eigenvalues, on_progress)
        return self._solve(whole, measure_eigenvalues(whole), on_progress)

    def _solve(self, whole: Problem, eigenvalues: Eigenvalues, on_progress: OnProgress) -> Result:
        readings = whole.readings
        if eigenvalues.trace <= 0 or whole.blank:
            return whole.blank_result()

        past = (
            self._past if self._past and self._past.leads_to(len(readings), eigenvalues) else None
        )
        screening = Screening(whole, eigenvalues.resized(whole), past.screening if past else None)
        for round_ in range(_ROUNDS):
            if past:
                scheme, new_share = past.scheme, 1 - len(past.screening.kept) / len(readings)
                iterations = max(_MIN_WARM_ITERATIONS, math.ceil(2 * new_share * scheme.iterations))
            else:
                scheme = self.start(screening.problem, eigenvalues)
                iterations = scheme.iterations
            scheme.attach(
                screening.problem,
                eigenvalues.resized(screening.problem),
                np.flatnonzero(screening.kept),
            )
            for done in range(1, iterations + 1):
                scheme.step()
                on_progress(1 - 0.2**round_ * (1 - 0.8 * done / iterations))
            if (
                eigenvalues.random
                and scheme.prediction_variance > _DIVERGED * screening.problem.data.var()
            ):
                return self._solve(whole, replace(eigenvalues, random=False), on_progress)
            # An image is slow to forget bad readings, so a solve from cold starts again.
            if round_ == _ROUNDS - 1 or not screening.revise(scheme.image, scheme.errors):
                break
        self._past = _LastSolve(scheme, screening, eigenvalues)
        on_progress(1.0)
        return self._result(
            screening.problem,
            eigenvalues.resized(screening.problem),
            scheme,
            np.flatnonzero(~screening.kept),
        )

    def _result(
        self, problem: Problem, eigenvalues: Eigenvalues, scheme: Scheme, set_aside: Array
    ) -> Result:
        readings, prediction_std = problem.readings, math.sqrt(scheme.prediction_variance)
        image, notes = problem.with_mean(scheme.image, prediction_std)
        noise_std = math.sqrt(scheme.noise_variance)
        plain = Result(image, len(readings), noise_std, prediction_std, notes, set_aside)
        return replace(
            plain,
            find_std=partial(simulated_std, problem, eigenvalues, plain, self._solve_afresh),
            find_fit=partial(left_out_fit, readings, image, self._solve_afresh),
        )

    def _solve_afresh(self, readings: Readings) -> Result:
        fresh = copy.copy(self)
        fresh._past = None
        return fresh.solve(readings)
