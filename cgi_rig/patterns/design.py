"""Binary patterns that ask what a Gaussian model of the image is least sure of.

The model's steps between neighbouring pixels are independent, and larger where the image so far
has edges. Earlier patterns narrow it whatever their buckets were, so they need not have been shown.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, ndimage, sparse
from scipy.sparse.linalg import splu

from cgi_rig.kernels import kernel
from cgi_rig.patterns.source import Array

_Map = Callable[[Array], Array]
"""Multiplies columns by a covariance."""

_SMOOTHING_PX = 1.0
_LEAST_STEP = 0.012  # of the image's range
_ALONG_EDGES = 0.03  # the share of a step's variance that the other direction gets
_NEIGHBOURS = 0.12  # the model is blurred by this much, as real images are
_MEAN_PRECISION = 1e-4
_SIGN_ROUNDS = 2
_COLUMNS_AT_ONCE = 128


def next_patterns(earlier: Array, count: int, image: Array | None = None) -> Array:
    """(count, H, W) bits to follow the `earlier` ones.

    Without an image, edges are taken to be equally likely everywhere.
    """
    shape = earlier.shape[1:]
    span = 0.0 if image is None else float(np.ptp(np.quantile(image, [0.01, 0.99])))
    guess = image / span if span and image is not None else np.zeros(shape)
    covariance = _posterior(_prior(guess), earlier.reshape(len(earlier), -1))
    rng = np.random.default_rng(len(earlier))
    directions = rng.standard_normal((guess.size, count), dtype=np.float32)
    directions = linalg.qr(covariance(directions), mode="economic", check_finite=False)[0]
    # Signs overlap more than the directions do, so they are pushed apart again.
    for _ in range(_SIGN_ROUNDS):
        spread = covariance(signs := np.sign(directions))
        values, vectors = np.linalg.eigh((signs.T @ spread).astype(np.float64))
        roots = np.sqrt(np.maximum(values, 1e-6 * abs(values[-1])))
        directions = spread @ (vectors / roots @ vectors.T).astype(np.float32)
    return np.reshape(directions.T > 0, (count, *shape))


def _prior(image: Array) -> _Map:
    numbers = np.arange(image.size).reshape(image.shape)
    down, across = (
        ndimage.gaussian_filter(np.gradient(image, axis=axis) ** 2, _SMOOTHING_PX)
        for axis in (0, 1)
    )
    down, across = (
        a + _ALONG_EDGES * b + _LEAST_STEP**2 for a, b in ((down, across), (across, down))
    )
    first, second, variances = (
        np.concatenate([vertical.ravel(), horizontal.ravel()])
        for vertical, horizontal in (
            (numbers[1:], numbers[:, 1:]),
            (numbers[:-1], numbers[:, :-1]),
            ((down[1:] + down[:-1]) / 2, (across[:, 1:] + across[:, :-1]) / 2),
        )
    )
    links = sparse.coo_array((1 / variances, (first, second)), (image.size, image.size))
    links = (links + links.T).astype(np.float32)
    precision = sparse.diags_array(links.sum(axis=0) * np.float32(1 + _MEAN_PRECISION)) - links
    factor = splu(precision.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    touching = links.sign() * np.float32(_NEIGHBOURS)
    blur = (sparse.diags_array(1 - touching.sum(axis=0)) + touching).tocsr()

    lower, pivots = sparse.tril(factor.L, -1, "csc"), factor.U.diagonal()
    blur = blur[np.argsort(factor.perm_c)]
    back = blur.T.tocsr()

    def apply(columns: Array) -> Array:
        result = np.empty_like(columns)
        for start in range(0, columns.shape[1], _COLUMNS_AT_ONCE):
            part = blur @ columns[:, start : start + _COLUMNS_AT_ONCE]
            _solve(lower.indptr, lower.indices, lower.data, pivots, part)
            result[:, start : start + _COLUMNS_AT_ONCE] = back @ part
        return result

    return apply


@kernel
def _solve(starts: Array, rows: Array, values: Array, pivots: Array, columns: Array) -> None:
    """Divide by L·D·Lᵀ in place, all columns together; SuperLU takes five times as long over that.

    L has a unit diagonal, and below it the compressed columns (`starts`, `rows`, `values`).
    """
    row = np.empty_like(columns[0])
    for i in range(len(pivots)):
        for k in range(len(row)):
            row[k] = columns[i, k]
            columns[i, k] /= pivots[i]
        for entry in range(starts[i], starts[i + 1]):
            below, value = columns[rows[entry]], values[entry]
            for k in range(len(row)):
                below[k] -= value * row[k]
    for i in range(len(pivots) - 1, -1, -1):
        for k in range(len(row)):
            row[k] = columns[i, k]
        for entry in range(starts[i], starts[i + 1]):
            below, value = columns[rows[entry]], values[entry]
            for k in range(len(row)):
                row[k] -= value * below[k]
        for k in range(len(row)):
            columns[i, k] = row[k]


def _posterior(prior: _Map, earlier: Array) -> _Map:
    signs = np.where(np.ascontiguousarray(earlier.T), np.float32(1), np.float32(-1))
    spread = prior(signs)
    overlaps = (signs.T @ spread).astype(np.float64)
    # Only enough noise for float32. Told of a bench's own, the design gave worse images.
    own = np.diag(overlaps)
    overlaps += np.diag(1e-3 * own.min() + 1e-5 * own)
    factor = linalg.lu_factor(overlaps, overwrite_a=True)

    def apply(columns: Array) -> Array:
        known = linalg.lu_solve(factor, spread.T @ columns).astype(np.float32)
        return np.asarray(prior(columns) - spread @ known)

    return apply
