"""The dense update of Xiang et al. (eqs. 8–12): the reference that `vmp` is compared with."""

import numpy as np
from scipy import linalg, special

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.priors.dictionary import PATCH, shipped_dictionary
from cgi_rig.solvers.priors.patch_prior import EPSILON, ORDER, A

B = 1e-6


def dense_vmp(readings: Readings, iterations: int = 30) -> Array:
    """The image from one grid of patches and the codes' full covariance, through Woodbury.

    The sides must be multiples of the patch. Time grows as readings² × pixels.
    """
    problem, atoms = Problem(readings), shipped_dictionary().astype(np.float64)
    count, (height, width) = len(readings), problem.shape
    grid = (height // PATCH, PATCH, width // PATCH, PATCH)
    patches = np.asarray(readings.patterns, dtype=np.float64).reshape(count, *grid).swapaxes(2, 3)
    design = (patches.reshape(-1, PATCH**2) @ atoms).reshape(count, -1)  # ΦG
    codes = dense_codes(problem.project(design), problem.data, problem.size, iterations)
    detail = (codes.reshape(-1, atoms.shape[1]) @ atoms.T).reshape(grid[0], grid[2], PATCH, PATCH)
    return problem.with_mean(detail.swapaxes(1, 2).ravel(), float(np.std(problem.data)))[0]


def dense_codes(design: Array, data: Array, size: int, iterations: int = 30) -> Array:
    """The codes behind data = design·codes + noise, from `size` independent readings."""
    scale = np.linalg.norm(data) / np.linalg.norm(design)
    data = data / scale

    precisions = np.ones(design.shape[1])  # ⟨1/γ⟩
    rates = np.full_like(precisions, EPSILON + A)  # ⟨η⟩
    noise = 0.01 * np.mean(data**2)  # 1/⟨λ⟩
    for _ in range(iterations):
        scaled = design / np.sqrt(precisions)
        lower = linalg.cholesky(scaled @ scaled.T + noise * np.eye(len(data)), lower=True)
        whitened = linalg.solve_triangular(lower, scaled, lower=True)
        decided = np.einsum("ij,ij->j", whitened, whitened)
        codes = linalg.solve_triangular(lower, data, lower=True) @ whitened / np.sqrt(precisions)
        noise = (np.sum((data - design @ codes) ** 2) + noise * decided.sum()) / size

        power = codes**2 + (1 - decided) / precisions
        omega, unit = np.sqrt(2 * rates * power), np.sqrt(power / (2 * rates))
        below, middle, above = (special.kve(ORDER + n, omega) for n in (-1, 0, 1))
        precisions = below / middle / unit
        rates = (EPSILON + A) / (above / middle * unit + B)
    return np.asarray(scale * codes)
