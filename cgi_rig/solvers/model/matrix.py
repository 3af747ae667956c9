"""The patterns as a full matrix, for the methods that work on one column at a time."""

import numpy as np

from cgi_rig import limits
from cgi_rig.patterns.source import Array
from cgi_rig.solvers.model.problem import Problem


def pixel_columns(problem: Problem, spare: int = 0) -> Array:
    """Φᵀ with the readings' weights: a row for each pixel, and `spare` rows of zeros."""
    patterns = problem.readings.patterns
    limits.check_matrix_bytes(4 * problem.pixels * len(patterns))
    columns = np.zeros((problem.pixels + spare, len(patterns)), dtype=np.float32)
    pixels = columns[: problem.pixels]
    for where, chunk in patterns.chunks():
        pixels[:, where] = chunk.reshape(len(chunk), -1).T
    pixels *= np.float32(patterns.on - patterns.off)
    pixels += np.float32(patterns.off)
    pixels *= problem.weights.astype(np.float32)
    return columns
