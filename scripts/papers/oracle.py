"""Eq. 4 of Xiang et al., B = Φα. It measures the target's own codes, which no bench can do."""

import time

import numpy as np

from cgi_rig.patterns import operator_for
from cgi_rig.solvers.checks.metrics import METRICS
from cgi_rig.solvers.priors.dictionary import PATCH
from cgi_rig.solvers.vmp_dense import dense_codes
from cgi_rig.sweeps.jobs import Outcome

NAME = "ORACLE (eq. 4)"


def solve(job):
    """The job's patterns and noise, applied to codes in a dictionary taken from the target.

    There are as many patches as atoms, so K-SVD does best with each patch as an atom.
    """
    truth, start = job.subject.truth, time.perf_counter()
    grid = truth.shape[0] // PATCH, PATCH, truth.shape[1] // PATCH, PATCH
    patches = truth.reshape(grid).swapaxes(1, 2).reshape(-1, PATCH**2)
    lengths = np.linalg.norm(patches, axis=1)
    atoms = patches / np.where(lengths > 0, lengths, 1)[:, None]
    codes = np.diag(lengths).ravel()

    patterns = job.readings().patterns
    buckets = job.with_noise(patterns, operator_for(patterns).forward(codes), codes)
    matrix = np.asarray(patterns, dtype=np.float64).reshape(job.count, -1)
    found = dense_codes(matrix - matrix.mean(axis=0), buckets - buckets.mean(), job.count - 1)
    image = found.reshape(len(atoms), -1) @ atoms
    image = image.reshape(grid[0], grid[2], PATCH, PATCH).swapaxes(1, 2).reshape(truth.shape)
    scores = {name: metric(image, truth) for name, metric in METRICS.items()}
    return Outcome({**scores, "seconds": time.perf_counter() - start}, image)
