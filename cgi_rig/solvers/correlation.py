"""`correlation`: traditional ghost imaging."""

import numpy as np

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
        return Result(image, len(readings), notes=notes)
