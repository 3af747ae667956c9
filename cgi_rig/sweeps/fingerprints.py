"""Short names for what a job rests on, so that a sweep knows which jobs it has done."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.shape, part.dtype.str)).encode() + part.tobytes())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:16]


def code_of(function: Callable[..., object]) -> bytes:
    """A lab's function as far as it can be told: its file, and what it has closed over."""
    import cloudpickle

    source = b""
    with suppress(TypeError, OSError):  # it may have been typed in a notebook, or written in C
        source = Path(inspect.getfile(inspect.getmodule(function) or function)).read_bytes()
    with suppress(Exception):  # then sending it to a worker says what is wrong
        source += cloudpickle.dumps(function)
    return source
