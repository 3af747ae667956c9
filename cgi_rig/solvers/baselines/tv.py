"""`tv`: least isotropic total variation, by ADMM around scikit-image's denoiser."""

import math

import numpy as np
from skimage.restoration import denoise_tv_chambolle

from cgi_rig.solvers.baselines.tuning import Detail, Fitter, Tuned
from cgi_rig.solvers.model.linear import Eigenvalues, correct
from cgi_rig.solvers.model.problem import Problem

_WEIGHT = 0.35  # of the noise that the readings put on a pixel
_SMOOTHING = 0.25  # the denoiser's weight, over the image's spread
_STEPS, _SETTLED = 60, 0.01
_OVERSHOOT = 1.6


class TotalVariation(Tuned):
    """Minimises ½‖data − Ax‖² + λ·TV(x), with λ in proportion to the level."""

    def fitter(self, problem: Problem, eigenvalues: Eigenvalues) -> Fitter:
        image, dual, correction = np.zeros((3, problem.pixels))
        column = math.sqrt(eigenvalues.trace / problem.pixels)
        spread = math.sqrt(eigenvalues.image_variance(problem))

        def fit(level: float) -> Detail:
            nonlocal image, dual, correction
            smoothing = _SMOOTHING * spread
            ridge = _WEIGHT * level * problem.spread * column / smoothing
            for _ in range(_STEPS):
                correction, _errors = correct(problem, image - dual, ridge, correction)
                noisy = image + dual + _OVERSHOOT * (correction - dual)
                before, image = image, denoise_tv_chambolle(noisy.reshape(problem.shape), smoothing)
                image = image.ravel()
                dual = noisy - image
                if np.std(image - before) < _SETTLED * spread:
                    break
            return Detail(image)

        return fit
