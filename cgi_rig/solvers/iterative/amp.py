"""Denoising approximate message passing, for independent random patterns."""

import math

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.model.linear import PROBE_SEED, Eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.priors.denoiser import Denoiser

_NUDGE = 0.05  # of the noise, for the probe that measures the denoiser's divergence
_EARLY_PROBES, _PROBE_EVERY = (1, 3), 6  # a probe doubles the cost of a step
_AVERAGED = 3


class Amp:
    """r = x + Aᵀz/c,  x = D(r, σ),  z = y − Ax + z·div D/M,  with σ² = ‖z‖²/(c·M).

    c is the mean squared length of A's columns. z, kept in `errors`, behaves like the error in
    predicting each reading without having seen it.
    """

    iterations = 10

    def __init__(self, denoiser: Denoiser, problem: Problem) -> None:
        self._denoiser = denoiser
        self._rng = np.random.default_rng(PROBE_SEED)
        self._recent = [np.zeros(problem.pixels)]
        self._rows, self.errors = np.empty(0, dtype=np.intp), np.empty(0)
        self._fitted_share, self._steps = 0.0, 0

    def attach(self, problem: Problem, eigenvalues: Eigenvalues, rows: Array) -> None:
        """`rows` number the problem's readings, so that those seen before keep their error."""
        self._problem, self._gain = problem, eigenvalues.trace / problem.pixels
        errors = problem.data - problem.forward(self._recent[-1])
        _, now, before = np.intersect1d(rows, self._rows, assume_unique=True, return_indices=True)
        errors[now] = self.errors[before]
        self._rows, self.errors = rows, problem.project(errors)

    @property
    def image(self) -> Array:
        return np.asarray(np.mean(self._recent, axis=0))

    @property
    def noise_variance(self) -> float:
        """By Stein's lemma, the image's own error is the share div D/M of the prediction error."""
        known = self._problem.known_noise_variance
        return (
            self.prediction_variance * max(1 - self._fitted_share, 0.01) if known is None else known
        )

    @property
    def prediction_variance(self) -> float:
        return float(self.errors @ self.errors) / self._problem.size

    def step(self) -> None:
        problem = self._problem
        noisy = self._recent[-1] + problem.adjoint(self.errors) / self._gain
        noise = math.sqrt(self.prediction_variance / self._gain)
        if self._steps in _EARLY_PROBES or self._steps % _PROBE_EVERY == 0:
            nudge = _NUDGE * noise * (2.0 * self._rng.integers(2, size=problem.pixels) - 1)
            image, nudged = self._denoiser.denoise(np.array([noisy, noisy + nudge]), noise)
            divergence = problem.pixels * float(nudge @ (nudged - image)) / float(nudge @ nudge)
            self._fitted_share = min(max(divergence / problem.size, 0.0), 0.98)
        else:
            (image,) = self._denoiser.denoise(noisy[None], noise)
        self._steps += 1
        self.errors = problem.data - problem.forward(image) + self._fitted_share * self.errors
        self._recent = [*self._recent, image][-_AVERAGED:]
