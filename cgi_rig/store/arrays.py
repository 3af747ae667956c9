"""Finding the readings or the patterns in somebody's file."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns, as_patterns
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.store.text import read_table


def _read_numpy(path: Path) -> dict[str, Array]:
    loaded = np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray):
        return {path.stem: loaded}
    with loaded:
        return dict(loaded)


def _read_matlab(path: Path) -> dict[str, Array]:
    from scipy.io import loadmat

    return dict(loadmat(path))


_READERS: dict[str, Callable[[Path], dict[str, Array]]] = {
    ".npy": _read_numpy,
    ".npz": _read_numpy,
    ".mat": _read_matlab,
}


def load_readings(path: Path, *, pairs: bool, variable: str | None = None) -> Array:
    """One number for each frame shown, in the order shown."""
    _check_file(path)
    if path.suffix.lower() in _READERS:
        columns = (1, 2) if pairs else (1,)
        values = _choose(
            path, "readings", variable, lambda a: a.size > 2 and a.size / max(a.shape) in columns
        )
    else:
        values = read_table(path, two_columns_possible=pairs)
    values = np.atleast_1d(np.squeeze(values)).astype(np.float64)
    if values.ndim == 2 and 2 in values.shape:
        values = values if values.shape[1] == 2 else values.T
        if len(values) > 8 and np.all(np.diff(values[:, 0]) > 0):
            values = values[:, 1]  # no light rises so steadily: the first column is a time or index
        elif pairs:
            values = values.ravel()
    if values.ndim != 1:
        raise InputError(
            f"{path} holds a table of {values.shape[0]} rows and {values.shape[1]} columns: keep "
            "one row or column of readings, or two (pattern, inverse) with --pairs."
        )
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f"{bad.size} of the readings in {path} are NaN or infinite, the first being number "
            f"{bad[0] + 1}: correct them, or remove them together with their patterns."
        )
    return values


def load_patterns(path: Path, shape: Shape | None = None, variable: str | None = None) -> Patterns:
    """A stack from an array of (count, height, width), or of one flat pattern a row."""
    _check_file(path)
    if path.suffix.lower() not in _READERS:
        raise InputError(f"Cannot read patterns from {path}: use a {', '.join(_READERS)} file.")
    values = _choose(path, "patterns", variable, lambda a: a.ndim == 3 or min(a.shape) > 2)
    if values.ndim == 3 and _count_is_last(values.shape, shape):
        values = np.moveaxis(values, 2, 0)
    if values.ndim == 2:
        side = math.isqrt(values.shape[1])
        height, width = shape or (side, side)
        if height * width != values.shape[1]:
            raise InputError(
                f"The patterns in {path} are rows of {values.shape[1]} pixels, which is not "
                f"{height}×{width}: give their size as --size HxW."
            )
        values = values.reshape(-1, height, width)
    if shape and values.shape[1:] != shape:
        raise InputError(
            f"The patterns in {path} have shape {values.shape}, which is not (count, {shape[0]}, "
            f"{shape[1]}): correct --size, or leave it out."
        )
    return as_patterns(values)


def _count_is_last(found: tuple[int, ...], shape: Shape | None) -> bool:
    """MATLAB stacks are (height, width, count). With no size given, patterns are square."""
    if shape:
        return found[:2] == shape != found[1:]
    return found[0] == found[1] != found[2]


def load_dictionary(path: Path) -> Array:
    _check_file(path)
    try:
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise InputError(f"{path} is not a dictionary: make one with `cgi-rig train`.") from error


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file at {path}: check the path.")
    limit = limits.MAX_ARRAY_BYTES if path.suffix.lower() in _READERS else limits.MAX_TEXT_BYTES
    if path.stat().st_size > limit:
        raise InputError(f"{path} is over the limit of {limit >> 20:,} MiB: split it into parts.")


def _choose(path: Path, what: str, variable: str | None, fits: Callable[[Array], bool]) -> Array:
    try:
        found = _READERS[path.suffix.lower()](path)
    except Exception as error:  # these libraries raise all sorts on a damaged file
        raise InputError(
            f"Cannot read {path} ({str(error).partition('. ')[0]}): save plain numeric arrays "
            "again, with numpy.save or MATLAB's save -v7."
        ) from error
    arrays = {
        name: array
        for name, array in found.items()
        if isinstance(array, np.ndarray) and array.dtype.kind in "biuf" and array.ndim > 0
    }
    fitting = [name for name in arrays if (name == variable if variable else fits(arrays[name]))]
    if len(fitting) == 1:
        return arrays[fitting[0]]
    if len(arrays) == 1 and not variable:
        return next(iter(arrays.values()))
    listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
    raise InputError(
        f"Cannot tell which array in {path} holds the {what}. It has {listed or 'no real array'}: "
        f"name one with --{what}-variable."
    )
