"""`correlation`, `dgi` and `ngi`: the sum of the patterns, each weighted by its bucket."""

from functools import partial

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.checks.quality import left_out_fit
from cgi_rig.solvers.model.problem import NO_MEAN, Problem
from cgi_rig.solvers.model.result import OnProgress, Result, unwatched


class Correlation:
    """Traditional ghost imaging, scaled to lie closest to the scene."""

    def weigh(self, buckets: Array, light: Array) -> Array:
        """`light` is each pattern's total."""
        return np.asarray(buckets - buckets.mean())

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        problem = Problem(readings, drift=False)
        # A pattern and its inverse together always give the same light.
        one_sided = readings.patterns.off >= 0 and problem.sums.min() > 1e-6 * problem.sums.max()
        light = problem.sums if one_sided else np.ones(len(readings))
        weights = self.weigh(problem.buckets, light)
        image = problem.operator.adjoint(weights)
        # The scene's projection onto this image, which the buckets give: ⟨x, Φᵀw⟩ = ⟨b, w⟩.
        gain = weights @ (problem.data / problem.weights) / (image.size * image.var() or 1)
        uniform, notes = problem.with_mean(np.zeros(problem.pixels), problem.spread)
        if NO_MEAN in notes:
            uniform -= gain * np.quantile(image - image.mean(), 0.01)
        image = uniform + gain * (image - image.mean()).reshape(problem.shape)
        on_progress(1.0)
        fit = partial(left_out_fit, readings, image, self.solve)
        return Result(image, len(readings), notes=notes, find_fit=fit)


class Differential(Correlation):
    """Ferri et al. (2010)."""

    def weigh(self, buckets: Array, light: Array) -> Array:
        return np.asarray(buckets - buckets.mean() / light.mean() * light)


class Normalised(Correlation):
    """Sun et al. (2012)."""

    def weigh(self, buckets: Array, light: Array) -> Array:
        return np.asarray(buckets / light - buckets.mean() / light.mean())
