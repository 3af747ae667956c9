"""`correlation`: traditional ghost imaging."""

from functools import partial

import numpy as np

from cgi_rig.solvers.held_out import held_out_fit
from cgi_rig.solvers.problem import Problem
from cgi_rig.solvers.readings import Readings
from cgi_rig.solvers.result import OnProgress, Result, unwatched


class Correlation:
    """⟨(bucket − ⟨bucket⟩)·pattern⟩, with the gain and mean that fit the buckets best."""

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        problem = Problem(readings, drift=False)
        image = problem.operator.adjoint(readings.buckets - readings.buckets.mean())
        predicted = problem.forward(image)
        gain = float(np.linalg.lstsq(predicted[:, None], problem.data)[0][0])
        image, notes = problem.with_mean(gain * image, float(np.std(problem.data)))
        on_progress(1.0)
        fit = partial(held_out_fit, readings, image, self.solve)
        return Result(image, len(readings), notes=notes, find_fit=fit)
