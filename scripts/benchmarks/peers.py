"""Other libraries' solvers, set up as their users would set them up."""

import numpy as np
import pylops
from scipy import fft
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import orthogonal_mp
from spgl1 import spg_bpdn


def _conditioned(case):
    """float32 patterns scaled by 2/√pixels, with the all-on direction shrunk to match."""
    count, pixels = len(case.buckets), case.truth.size
    scale = np.float32(2 / np.sqrt(pixels))
    matrix, buckets = scale * case.patterns.reshape(count, -1), scale * case.buckets.astype("f4")
    all_on = matrix.sum(axis=1)
    length = np.linalg.norm(all_on)
    all_on /= length
    cut = np.float32(1 - np.sqrt(pixels) / length) * all_on
    matrix -= np.outer(cut, all_on @ matrix)
    return matrix, buckets - cut * (all_on @ buckets), scale


def _in_cosines(case):
    matrix, buckets, scale = _conditioned(case)
    matrix = fft.dctn(matrix.reshape(-1, *case.truth.shape), axes=(1, 2), norm="ortho")
    return matrix.reshape(len(buckets), -1), buckets, scale


def omp(case):
    matrix, buckets, _ = _in_cosines(case)
    lengths = np.linalg.norm(matrix, axis=0)
    lengths = np.maximum(lengths, 0.3 * lengths.max())  # Walsh patterns barely see fine cosines
    codes = orthogonal_mp(matrix / lengths, buckets, n_nonzero_coefs=len(buckets) // 8) / lengths
    return fft.idctn(codes.reshape(case.truth.shape), norm="ortho")


def bpdn(case):
    """It is given the true noise level, which our solvers are not."""
    matrix, buckets, scale = _in_cosines(case)
    misfit = float(scale * case.noise_std * np.sqrt(len(buckets)))
    operator = aslinearoperator(matrix)
    operator.imag = np.float32(0)  # SPGL1 asks np.isreal, which needs that of an operator
    codes = spg_bpdn(operator, buckets, misfit, iter_lim=200)[0]
    return fft.idctn(codes.reshape(case.truth.shape), norm="ortho")


def total_variation(case):
    matrix, buckets, _ = _conditioned(case)
    shape = case.truth.shape
    gradients = [
        pylops.FirstDerivative(shape, axis=axis, kind="backward", dtype="float32")
        for axis in (0, 1)
    ]
    image = pylops.optimization.sparsity.splitbregman(
        pylops.MatrixMult(matrix, dtype="float32"),
        buckets,
        gradients,
        mu=30,
        epsRL1s=[0.3, 0.3],
        niter_outer=30,
        niter_inner=1,
        iter_lim=5,
    )[0]
    return image.reshape(shape)


PEERS = {"scikit-learn OMP": omp, "SPGL1 BPDN": bpdn, "PyLops TV": total_variation}
