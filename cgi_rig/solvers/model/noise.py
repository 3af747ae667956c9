"""The noise level of orthogonal patterns, whose residuals say nothing about it."""

from dataclasses import dataclass

import numpy as np

from cgi_rig.patterns.source import Array, Basis
from cgi_rig.solvers.model.linear import PROBE_SEED
from cgi_rig.solvers.model.outliers import robust_spread
from cgi_rig.solvers.model.problem import Problem

_QUIET_SHARE = 0.15
_READINGS_PER_TILE = 10
_PROBES = 3


@dataclass(frozen=True)
class NoiseRange:
    """A bucket's noise variance: the most that it can be, and the value to solve with."""

    at_most: float
    likely: float


def noise_from_quiet_areas(problem: Problem) -> NoiseRange | None:
    """The noise, or None if these patterns spread detail all over the image.

    The finest measured detail is put back on the image. Real detail gathers at edges, while noise
    lies everywhere, so the quietest areas are compared with the quietest areas of pure noise.
    Noise is as strong at every scale, so power that falls from coarse to fine is mostly detail.
    """
    rng = np.random.default_rng(PROBE_SEED)
    probes = rng.standard_normal((_PROBES, len(problem.data)))
    unit = np.mean([_quiet_powers(problem, probe) for probe in probes], axis=0)
    if unit[1] <= 0 or not _keeps_scales_apart(problem, unit[1]):
        return None
    overall, fine = _quiet_powers(problem, problem.data) / unit
    # A ruling fills every area, but only a few of the readings.
    fine = min(fine, robust_spread(np.diff(problem.data)) ** 2 / 2)
    levelness = 2 * fine / overall if overall else 0.0
    sampled = problem.size / problem.pixels
    return NoiseRange(fine, fine * min(1.0, max(levelness**2.25, 0.7 * sampled**2)))


def _keeps_scales_apart(problem: Problem, unit_power: float) -> bool:
    """Whether a smooth image stays out of the finest detail. Scrambled patterns mix it in."""
    if isinstance(problem.readings.patterns.source, Basis):
        return True
    waves = (np.cos(2 * np.pi * np.arange(side) / side + 1) for side in problem.shape)
    smooth = problem.forward(np.add.outer(*waves).ravel())
    return bool(_quiet_powers(problem, smooth)[1] < 0.02 * unit_power * np.mean(smooth**2))


def _quiet_powers(problem: Problem, buckets: Array) -> Array:
    """The power in the quiet areas of all the measured detail, and of its finest part."""
    overall = fine = problem.adjoint(buckets)
    for _ in range(2):
        fine = problem.adjoint(problem.forward(_roughness(fine.reshape(problem.shape))))
    power = np.stack([overall, fine], axis=-1).reshape(*problem.shape, 2) ** 2
    side = np.sqrt(_READINGS_PER_TILE * problem.pixels / min(problem.size, problem.pixels))
    for length in problem.shape:
        edges = np.linspace(0, length, max(1, round(length / side)) + 1).astype(int)
        power = (np.add.reduceat(power, edges[:-1]) / np.diff(edges)[:, None, None]).swapaxes(0, 1)
    return np.asarray(np.quantile(power, _QUIET_SHARE, axis=(0, 1)))


def _roughness(image: Array) -> Array:
    """The Laplacian, flat."""
    down = np.diff(image, 2, axis=0, prepend=image[:1], append=image[-1:])
    across = np.diff(image, 2, axis=1, prepend=image[:, :1], append=image[:, -1:])
    return np.ravel(down + across)
