"""The one set of options with which every Numba kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile on first call, keep the machine code on disk, and release the GIL."""
    compiled = numba.njit(function, cache=True, nogil=True, fastmath=True, error_model="numpy")
    return cast("F", compiled)
