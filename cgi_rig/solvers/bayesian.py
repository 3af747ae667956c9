"""What the iterative solvers have in common: screening, warm starts, and checks of the result."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.error_bars import simulated_std
from cgi_rig.solvers.held_out import held_out_fit
from cgi_rig.solvers.linear import Spectrum, measure_spectrum
from cgi_rig.solvers.problem import Problem
from cgi_rig.solvers.readings import Readings
from cgi_rig.solvers.result import OnProgress, Result, unwatched
from cgi_rig.solvers.screening import Sieve

_MIN_WARM_ITERATIONS = 3
_SAME_SPECTRUM = 1.2  # the growth in readings for which it is not measured again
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

    def attach(self, problem: Problem, spectrum: Spectrum, rows: Array) -> None:
        """Carry on with these readings, which are `rows` of all that there are."""

    def step(self) -> None: ...


@dataclass(frozen=True)
class _Past:
    scheme: Scheme
    sieve: Sieve
    spectrum: Spectrum

    def leads_to(self, count: int, spectrum: Spectrum) -> bool:
        """With more new readings than old, there is little to carry on from."""
        return (
            len(self.sieve.kept) <= count < 2 * len(self.sieve.kept)
            and self.spectrum.random == spectrum.random
        )


class Bayesian(ABC):
    def __init__(self) -> None:
        self._past: _Past | None = None

    @abstractmethod
    def start(self, problem: Problem, spectrum: Spectrum) -> Scheme: ...

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        whole = Problem(readings)
        past = self._past
        if (
            past
            and 1 <= whole.size / past.spectrum.rank < _SAME_SPECTRUM
            and whole.size < whole.pixels
        ):
            return self._solve(whole, past.spectrum, on_progress)
        return self._solve(whole, measure_spectrum(whole), on_progress)

    def _solve(self, whole: Problem, spectrum: Spectrum, on_progress: OnProgress) -> Result:
        readings = whole.readings
        if spectrum.trace <= 0 or whole.blank:
            return whole.blank_result()

        past = self._past if self._past and self._past.leads_to(len(readings), spectrum) else None
        sieve = Sieve(whole, spectrum.resized(whole), past.sieve if past else None)
        for round_ in range(_ROUNDS):
            if past:
                scheme, new_share = past.scheme, 1 - len(past.sieve.kept) / len(readings)
                iterations = max(_MIN_WARM_ITERATIONS, math.ceil(2 * new_share * scheme.iterations))
            else:
                scheme = self.start(sieve.problem, spectrum)
                iterations = scheme.iterations
            scheme.attach(
                sieve.problem, spectrum.resized(sieve.problem), np.flatnonzero(sieve.kept)
            )
            for done in range(1, iterations + 1):
                scheme.step()
                on_progress(1 - 0.2**round_ * (1 - 0.8 * done / iterations))
            if (
                spectrum.random
                and scheme.prediction_variance > _DIVERGED * sieve.problem.data.var()
            ):
                return self._solve(whole, replace(spectrum, random=False), on_progress)
            # An image is slow to forget bad readings, so a solve from cold starts again.
            if round_ == _ROUNDS - 1 or not sieve.revise(scheme.image, scheme.errors):
                break
        self._past = _Past(scheme, sieve, spectrum)
        on_progress(1.0)
        return self._result(
            sieve.problem, spectrum.resized(sieve.problem), scheme, np.flatnonzero(~sieve.kept)
        )

    def _result(
        self, problem: Problem, spectrum: Spectrum, scheme: Scheme, set_aside: Array
    ) -> Result:
        readings, prediction_std = problem.readings, math.sqrt(scheme.prediction_variance)
        image, notes = problem.with_mean(scheme.image, prediction_std)
        noise_std = math.sqrt(scheme.noise_variance)
        plain = Result(image, len(readings), noise_std, prediction_std, notes, set_aside)
        return replace(
            plain,
            find_std=partial(simulated_std, problem, spectrum, plain, self._solve_afresh),
            find_fit=partial(held_out_fit, readings, image, self._solve_afresh),
        )

    def _solve_afresh(self, readings: Readings) -> Result:
        fresh = copy.copy(self)
        fresh._past = None
        return fresh.solve(readings)
