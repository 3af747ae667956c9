"""The patch dictionary: its shape, the shipped one, and the check on a user's own."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array

PATCH = 8
ATOMS = 64
SHIPPED_PATH = Path(__file__).with_name("dictionary.npy")


@cache
def shipped_dictionary() -> Array:
    return np.asarray(np.load(SHIPPED_PATH))


def checked_dictionary(dictionary: ArrayLike) -> Array:
    """`dictionary` as float32, if it has the form that `learn_dictionary` gives."""
    atoms = np.asarray(dictionary)
    if not (
        atoms.shape == (PATCH**2, ATOMS)
        and atoms.dtype.kind == "f"
        and np.allclose(np.linalg.norm(atoms, axis=0), 1, atol=1e-3)
        and np.allclose(atoms[:, 0], 1 / PATCH, atol=1e-3)
        and np.allclose(atoms[:, 1:].sum(axis=0), 0, atol=1e-3)
    ):
        raise InputError(
            f"This is not a patch dictionary ({PATCH**2}×{ATOMS}, with unit columns, the first "
            "constant and the others of zero mean): make one with `cgi-rig train`."
        )
    return atoms.astype(np.float32)
