"""`learned`: a small trained denoiser as the prior."""

import math

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.iterative.admm import Admm
from cgi_rig.solvers.iterative.amp import Amp
from cgi_rig.solvers.iterative.bayesian import Bayesian, Scheme
from cgi_rig.solvers.model.linear import Eigenvalues
from cgi_rig.solvers.model.outliers import by_coarseness
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.priors.denoiser import Denoiser

_MOST_NOISE = 4.0  # times the variance of the image
# The error that the denoiser is taken to leave, over the image's variance, as the loop goes on.
_FIRST_ERROR, _LAST_ERROR, _ANNEALING_STEPS = 0.1, 0.003, 10


class Learned(Bayesian):
    def start(self, problem: Problem, eigenvalues: Eigenvalues) -> Scheme:
        denoiser = Denoiser(problem.shape)
        if eigenvalues.random:  # AMP diverges on any other patterns
            return Amp(denoiser, problem)
        # The loop's unit assumes a white image. Ordered patterns take its strongest part first.
        ordered = eigenvalues.flat or by_coarseness(problem) is not None
        image_variance = eigenvalues.rank / problem.pixels if ordered else 1.0
        return Admm(_AnnealedPrior(denoiser, image_variance), problem, eigenvalues)


class _AnnealedPrior:
    """The denoiser has no variance of its own to report, so that follows a schedule."""

    iterations = 15
    averaged = 4
    noise_weight = 1.0

    def __init__(self, denoiser: Denoiser, image_variance: float) -> None:
        self._denoiser, self._image_variance = denoiser, image_variance
        self._steps = 0

    def working_variance(self, variance: float, sampled: float) -> float:
        # What the patterns miss is not white noise, and needs less smoothing than that would.
        return variance * math.sqrt(sampled)

    def denoise(self, image: Array, variance: float, sampled: float) -> tuple[Array, float]:
        self._steps += 1
        error = _FIRST_ERROR * (_LAST_ERROR / _FIRST_ERROR) ** min(
            self._steps / _ANNEALING_STEPS, 1
        )
        # Told of far more noise than there is image, the network would leave nothing.
        noise_std = math.sqrt(min(variance, _MOST_NOISE * self._image_variance))
        denoised = self._denoiser.denoise(image[None], noise_std)[0]
        return denoised, self._image_variance * error
