"""The loop that `vmp` and `learned` share: a linear step and a prior step in turn."""

import math
from typing import Protocol

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.model.linear import Eigenvalues, correct
from cgi_rig.solvers.model.noise import NoiseRange, noise_from_quiet_areas
from cgi_rig.solvers.model.problem import Problem

_OVERSHOOT = 1.5
_FIRST_NOISE_SHARE = 0.01
_MOST_NOISE = 2.0  # times the share sampled, of the variance of the data
_MIN_NOISE_SHARE = 1e-8


class Prior(Protocol):
    """Its images are flat, without their mean, and of about unit variance."""

    iterations: int
    noise_weight: float
    averaged: int

    def denoise(self, image: Array, variance: float, sampled: float) -> tuple[Array, float]:
        """The best guess at an image seen in noise, and the variance to give the linear step.

        `sampled` is the number of independent readings for each pixel, at most 1.
        """

    def working_variance(self, variance: float, sampled: float) -> float:
        """The noise to assume in the prior step, given what the linear step reckons is left."""


class Admm:
    """Means as in ADMM, variances as in expectation propagation, noise by its own message."""

    def __init__(self, prior: Prior, problem: Problem, eigenvalues: Eigenvalues) -> None:
        self.iterations, self._prior = prior.iterations, prior
        power = float(problem.data @ problem.data)
        self._scale = math.sqrt(power / eigenvalues.trace)
        self._image, self._dual, self._correction = np.zeros((3, problem.pixels))
        self._recent: list[Array] = []
        self._variance = self._floor = 1.0
        self._learned_noise = _FIRST_NOISE_SHARE * power / problem.size
        self._quiet: NoiseRange | None = None
        self._quiet_size = 0  # the readings that it came from: a few more would not change it
        self.errors = problem.data

    def attach(self, problem: Problem, eigenvalues: Eigenvalues, rows: Array) -> None:
        self._problem, self._eigenvalues, self._recent = problem, eigenvalues, []
        self._reported_noise = self._fixed_noise = known = problem.known_noise_variance
        orthogonal = eigenvalues.flat and problem.size < problem.pixels
        if orthogonal and not 0.95 * self._quiet_size < problem.size < 1.2 * self._quiet_size:
            self._quiet, self._quiet_size = noise_from_quiet_areas(problem), problem.size
        if orthogonal and (quiet := self._quiet):
            if known is None:
                self._reported_noise, self._fixed_noise = quiet.at_most, quiet.likely
            else:  # pair sums also count flicker that the two halves share, which cancels
                self._reported_noise = self._fixed_noise = min(known, quiet.at_most)
        self._least_noise = _MIN_NOISE_SHARE * float(problem.data @ problem.data) / problem.size

    @property
    def image(self) -> Array:
        return np.asarray(self._scale * np.mean(self._recent, axis=0))

    @property
    def noise_variance(self) -> float:
        if self._reported_noise is not None:
            return self._reported_noise
        # With a flat spectrum the learned noise falls to nothing, whatever it really is.
        hidden = self._eigenvalues.flat and self._problem.size < self._problem.pixels
        return self.prediction_variance if hidden else self._learned_noise

    @property
    def prediction_variance(self) -> float:
        unseen = self._variance * self._scale**2 * self._eigenvalues.trace / self._problem.size
        return (self._reported_noise or self._learned_noise) + unseen

    def step(self) -> None:
        problem, prior, scale = self._problem, self._prior, self._scale
        noise = self._learned_noise if self._fixed_noise is None else self._fixed_noise
        noise = max(noise, self._least_noise) / scale**2
        fitted = self._eigenvalues.fitted(noise / self._variance)
        sampled = self._eigenvalues.rank / problem.pixels
        variance = prior.working_variance(self._variance * (problem.pixels / fitted - 1), sampled)
        # Starting coarse lets the prior fill in the few directions that the nuisance terms took.
        self._floor /= 2
        variance = max(variance, self._floor, 1e-12)

        centre, ridge = self._image - self._dual, prior.noise_weight * noise / variance
        self._correction, self.errors = correct(problem, scale * centre, ridge, self._correction)
        # The fixed point of Xiang et al.'s eq. 10, which this form reaches in far fewer steps.
        learned = float(self.errors @ self.errors) / max(problem.size - fitted, 1e-6)
        # Few readings cannot tell noise from detail, and left alone it would all become noise.
        self._learned_noise = min(learned, _MOST_NOISE * sampled * float(problem.data.var()))

        measured = centre + self._correction / scale
        noisy = self._image + _OVERSHOOT * (measured - self._image) + self._dual
        self._image, self._variance = prior.denoise(noisy, variance, sampled)
        self._dual = noisy - self._image
        self._recent = [*self._recent, self._image][-prior.averaged :]
