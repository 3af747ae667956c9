"""K-SVD: learn the patch dictionary that `vmp` describes images with."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cgi_rig.arguments import whole_number
from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array
from cgi_rig.solvers.model.result import OnProgress, unwatched
from cgi_rig.solvers.priors.dictionary import ATOMS, PATCH

_ROUNDS = 20
_PATCHES = 20_000
_MIN_PATCHES = 10 * ATOMS
_SPARSITY = 3
_MIN_STRENGTH = 0.3


def learn_dictionary(
    images: Iterable[Array], *, seed: int = 0, on_progress: OnProgress = unwatched
) -> Array:
    """A (pixels, atoms) dictionary with unit columns, of which the first is constant.

    The images should have about as many pixels across a feature as the reconstructions will.
    """
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    patches = _sample_patches([np.asarray(image, dtype=np.float64) for image in images], rng)
    atoms = _cosine_atoms()
    for done in range(_ROUNDS):
        _improve(atoms[:, 1:], patches)
        _spread(atoms)
        on_progress((done + 1) / _ROUNDS)
    return atoms.astype(np.float32)


def _cosine_atoms() -> Array:
    waves = np.cos(np.pi / PATCH * np.outer(np.arange(PATCH) + 0.5, np.arange(PATCH)))
    waves /= np.linalg.norm(waves, axis=0)
    return np.kron(waves, waves)


def _sample_patches(images: list[Array], rng: np.random.Generator) -> Array:
    """Zero-mean patches, one a column, from random places; flat ones teach nothing."""

    def from_each() -> Iterator[Array]:
        for image in images:
            if min(image.shape) >= PATCH and np.ptp(image) > 0:
                windows = sliding_window_view(image / np.ptp(image), (PATCH, PATCH))
                places = windows.shape[0] * windows.shape[1]
                chosen = rng.choice(places, min(places, _PATCHES // len(images) + 1), replace=False)
                yield windows[np.unravel_index(chosen, windows.shape[:2])].reshape(-1, PATCH**2)

    patches = np.concatenate([np.empty((0, PATCH**2)), *from_each()])
    patches = patches[patches.std(axis=1) > 0.01]
    if len(patches) < _MIN_PATCHES:
        raise InputError(
            f"The images hold {len(patches)} patches of {PATCH}×{PATCH} pixels with any detail, "
            f"and training needs {_MIN_PATCHES}: give more or larger images."
        )
    return np.asarray((patches - patches.mean(axis=1, keepdims=True)).T)


def _improve(atoms: Array, patches: Array) -> None:
    """One round, in place: code the patches, then refit each atom to the patches that use it."""
    codes = _pursue(atoms, patches)
    residual = (patches - atoms @ codes).T.copy()
    for atom, code in zip(atoms.T, codes, strict=True):
        users = np.flatnonzero(code)
        if users.size:
            without = residual[users] + np.outer(code[users], atom)
            atom[:] = np.linalg.eigh(without.T @ without)[1][:, -1]  # leading singular vector
            residual[users] = without - np.outer(without @ atom, atom)


def _spread(atoms: Array) -> None:
    """Lift the weakest singular values, in place: left alone, K-SVD drops the finest detail."""
    zero_mean = _cosine_atoms()[:, 1:]
    left, strengths, right = np.linalg.svd(zero_mean.T @ atoms[:, 1:])
    lifted = zero_mean @ (left * np.maximum(strengths, _MIN_STRENGTH)) @ right
    atoms[:, 1:] = lifted / np.linalg.norm(lifted, axis=0)


def _pursue(atoms: Array, patches: Array) -> Array:
    """Orthogonal matching pursuit of all the patches at once."""
    gram = atoms.T @ atoms + 1e-9 * np.eye(atoms.shape[1])
    target = patches.T @ atoms
    codes = np.zeros_like(target)
    support = np.empty((len(target), 0), dtype=np.intp)
    for _ in range(_SPARSITY):
        match = np.abs(target - codes @ gram)
        np.put_along_axis(match, support, -1.0, axis=1)
        support = np.column_stack([support, match.argmax(axis=1)])
        weights = np.linalg.solve(
            gram[support[:, :, None], support[:, None, :]],
            np.take_along_axis(target, support, axis=1)[..., None],
        )
        np.put_along_axis(codes, support, weights[..., 0], axis=1)
    return codes.T
