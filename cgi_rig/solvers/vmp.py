"""`vmp`: variational message passing, as a linear step and a prior step in turn."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.dictionary import checked_dictionary, shipped_dictionary
from cgi_rig.solvers.linear import Spectrum, correct, measure_spectrum
from cgi_rig.solvers.noise import noise_from_quiet_areas
from cgi_rig.solvers.patch_prior import PatchPrior
from cgi_rig.solvers.problem import Problem
from cgi_rig.solvers.readings import Readings
from cgi_rig.solvers.result import OnProgress, Result, unwatched

_ITERATIONS = 16
_MIN_WARM_ITERATIONS = 3
_OVERSHOOT = 1.5
_FIRST_NOISE_SHARE = 0.01
_MIN_NOISE_SHARE = 1e-8

# A sparse prior smooths too much, and the learned noise takes in what it misses: lean on the data.
_NOISE_WEIGHT = 0.7


@dataclass
class _State:
    """Where the iteration stands. Images are flat, without their mean, and divided by `scale`."""

    prior: PatchPrior
    scale: float
    started_with: int
    readings: int
    image: Array
    dual: Array
    correction: Array
    noise_variance: float
    variance: float = 1.0
    variance_floor: float = 1.0


class Vmp:
    """`dictionary` is one made by `cgi-rig train`; the default ships with the package."""

    def __init__(self, dictionary: ArrayLike | None = None) -> None:
        self._atoms = shipped_dictionary() if dictionary is None else checked_dictionary(dictionary)
        self._state: _State | None = None

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        problem = Problem(readings)
        spectrum = measure_spectrum(problem)
        power = float(problem.data @ problem.data)
        if power <= 1e-24 * (readings.buckets @ readings.buckets) or spectrum.trace <= 0:
            image, notes = problem.with_mean(np.zeros(problem.pixels), 0.0)
            return Result(image, len(readings), 0.0, notes, lambda: np.zeros(problem.shape))

        state = self._state
        # Beliefs formed on less than half of the readings would hold the image back.
        if state and state.readings <= len(readings) < 2 * state.started_with:
            new_share = 1 - state.readings / len(readings)
            iterations = max(_MIN_WARM_ITERATIONS, math.ceil(2 * new_share * _ITERATIONS))
        else:
            state = self._state = _State(
                PatchPrior(problem.shape, self._atoms),
                scale=math.sqrt(power / spectrum.trace),
                started_with=len(readings),
                readings=len(readings),
                image=np.zeros(problem.pixels),
                dual=np.zeros(problem.pixels),
                correction=np.zeros(problem.pixels),
                noise_variance=_FIRST_NOISE_SHARE * power / problem.size,
            )
            iterations = _ITERATIONS
        state.readings = len(readings)

        noise_variance = fixed = problem.known_noise_variance
        orthogonal = spectrum.flat and problem.size < problem.pixels
        if quiet := noise_from_quiet_areas(problem) if orthogonal else None:
            if fixed is None:
                noise_variance, fixed = quiet.at_most, quiet.likely
            else:  # pair sums also count flicker that the two halves share, which cancels
                noise_variance = fixed = min(fixed, quiet.at_most)
        for iteration in range(iterations):
            working = state.noise_variance if fixed is None else fixed
            _iterate(
                problem, spectrum, state, max(working, _MIN_NOISE_SHARE * power / problem.size)
            )
            on_progress((iteration + 1) / iterations)
        if noise_variance is None:
            noise_variance = state.noise_variance

        unseen = state.variance * state.scale**2 * spectrum.trace / problem.size
        image, notes = problem.with_mean(
            state.scale * state.image, math.sqrt(noise_variance + unseen)
        )
        std = state.scale * np.sqrt(state.prior.pixel_variances()).reshape(problem.shape)
        return Result(image, len(readings), math.sqrt(noise_variance), notes, lambda: std)


def _iterate(problem: Problem, spectrum: Spectrum, state: _State, noise_variance: float) -> None:
    """Means as in ADMM, variances as in expectation propagation, noise by its own message."""
    noise = noise_variance / state.scale**2
    fitted = spectrum.fitted(noise / state.variance)
    # Starting coarse lets the prior fill in the few directions that the nuisance terms took.
    state.variance_floor /= 2
    variance = max(state.variance * (problem.pixels - fitted) / fitted, state.variance_floor, 1e-12)

    centre = state.image - state.dual
    state.correction, residual = correct(
        problem, state.scale * centre, _NOISE_WEIGHT * noise / variance, state.correction
    )
    # The fixed point of the paper's eq. 10, which this form reaches in far fewer steps.
    state.noise_variance = float(residual @ residual) / max(problem.size - fitted, 1e-6)

    measured = centre + state.correction / state.scale
    noisy = state.image + _OVERSHOOT * (measured - state.image) + state.dual
    state.image, gain = state.prior.denoise(noisy, variance, spectrum.rank / problem.pixels)
    state.dual = noisy - state.image
    state.variance = min(variance * gain / max(1 - gain, 1e-6), 1.0)
