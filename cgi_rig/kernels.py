"""The one set of options with which every Numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numba


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first call, keep the machine code on disk, and release the GIL."""
    compiled = numba.njit(function, nogil=True, fastmath=True, error_model="numpy")
    with suppress(RuntimeError):  # neither the install nor the home folder can be written to
        compiled.enable_caching()
    return cast("F", compiled)
