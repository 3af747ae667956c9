"""The numeric arrays in a NumPy, MATLAB, HDF5 or TIFF file, listed before any is read."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array

_PICKLED = "holds pickled objects, which are never opened since they can run code"
_SAVE_AGAIN = "save plain numeric arrays again, with numpy.save or MATLAB's save"
_NOT_READ = {
    **dict.fromkeys((".pkl", ".pickle", ".pt", ".pth", ".joblib"), f"{_PICKLED}: {_SAVE_AGAIN}"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "is a spreadsheet: save it as CSV"),
    ".cgirun": "is a run already: use it as it is",
}


@dataclass(frozen=True)
class Entry:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file at {path}: check the path.")
    if why := _NOT_READ.get(path.suffix.lower()):
        raise InputError(f"{path} {why}.")
    limit = limits.MAX_ARRAY_BYTES if is_container(path) else limits.MAX_TEXT_BYTES
    if path.stat().st_size > limit:
        raise InputError(f"{path} is over the limit of {limit >> 20:,} MiB: split it into parts.")


def is_container(path: Path) -> bool:
    return path.suffix.lower() in _LISTERS


def entries(path: Path) -> dict[str, Entry]:
    with _refusing(path):
        found = _LISTERS[path.suffix.lower()](path)
    if found and all(entry.dtype.hasobject for entry in found.values()):
        raise InputError(f"{path} {_PICKLED}: {_SAVE_AGAIN}.")
    return found


def read(path: Path, entry: Entry) -> Array:
    if entry.size * entry.dtype.itemsize > limits.MAX_ARRAY_BYTES:
        raise InputError(
            f"An array of shape {entry.shape} in {path} is over the limit of "
            f"{limits.MAX_ARRAY_BYTES >> 30} GiB: split it into parts."
        )
    with _refusing(path):
        return np.asarray(entry.read())


def choose(path: Path, what: str, variable: str | None, fits: Callable[[Entry], bool]) -> Array:
    """The real array that is named, or else the only one that `fits`."""
    real = {
        name: e
        for name, e in entries(path).items()
        if e.dtype.kind in "biuf" and e.shape and e.size
    }
    if variable:
        wanted = variable.strip("/").lower()
        fitting = [name for name in real if name == variable] or [
            name for name in real if wanted in (name.lower(), name.lower().rpartition("/")[2])
        ]
    else:
        fitting = list(real) if len(real) == 1 else [name for name in real if fits(real[name])]
    if len(fitting) == 1:
        return read(path, real[fitting[0]])
    listed = ", ".join(f"{name} {entry.shape}" for name, entry in real.items())
    raise InputError(
        f"Cannot tell which array in {path} holds the {what}. It has {listed or 'no real array'}: "
        f"name one with --{what}-variable."
    )


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # these libraries raise all sorts on a damaged file
        raise InputError(
            f"Cannot read {path} ({str(error).partition('. ')[0]}): it may be cut short, or not "
            f"what its name says. Copy it again, or {_SAVE_AGAIN}."
        ) from error


def _header(file: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    old = np.lib.format.read_magic(file) == (1, 0)
    reader = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = reader(file)
    return shape, dtype


def _npy(path: Path) -> dict[str, Entry]:
    with path.open("rb") as file:
        return {path.stem: Entry(*_header(file), partial(np.load, path, mmap_mode="r"))}


def _npz(path: Path) -> dict[str, Entry]:
    def member(name: str) -> Array:
        with np.load(path) as arrays:
            return np.asarray(arrays[name])

    found = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as file:
                found[name.removesuffix(".npy")] = Entry(*_header(file), partial(member, name))
    return found


def _hdf5(path: Path, *, matlab: bool = False) -> dict[str, Entry]:
    """MATLAB stores its arrays with their axes reversed."""
    import h5py

    def dataset(name: str) -> Array:
        with h5py.File(path) as file:
            return np.transpose(file[name][()]) if matlab else np.asarray(file[name][()])

    found = {}

    def note(name: str, item: Any) -> None:
        own = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
        if own and not name.startswith("#") and item.attrs.get("MATLAB_class") != b"char":
            shape = tuple(item.shape or ())[:: -1 if matlab else 1]
            dtype = np.dtype("S1") if item.dtype.hasobject else item.dtype
            found[name] = Entry(shape, dtype, partial(dataset, name))

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def _matlab(path: Path) -> dict[str, Entry]:
    import h5py
    from scipy import io

    if h5py.is_hdf5(path):
        return _hdf5(path, matlab=True)
    if sum(math.prod(shape) for _, shape, _ in io.whosmat(path)) > limits.MAX_ARRAY_BYTES // 8:
        raise InputError(
            f"{path} holds over {limits.MAX_ARRAY_BYTES >> 30} GiB: save it with -v7.3."
        )
    return dict(_fields(io.loadmat(path)))


def _fields(arrays: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Entry]]:
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            continue
        if array.dtype.names and array.size == 1:  # a struct
            yield from _fields(
                {key: array[key].item() for key in array.dtype.names}, f"{prefix}{name}/"
            )
        elif not array.dtype.hasobject:
            yield prefix + name, Entry(array.shape, array.dtype, array.view)


def _tiff(path: Path) -> dict[str, Entry]:
    """Page by page, which holds however the stack was written."""
    import tifffile

    def stack() -> Array:
        with tifffile.TiffFile(path) as file:
            whole = file.series[0]  # over 4 GiB, ImageJ describes one page only
            pages = whole.asarray() if whole.size == math.prod(shape) else file.asarray(slice(None))
        return np.reshape(pages, shape)

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        shape = max(len(file.pages), file.series[0].size // page.size), *page.shape
        if page.axes.startswith(
            "S"
        ):  # three or four patterns, taken for colours when they were saved
            shape = shape[0] * shape[1], *shape[2:]
        return {path.stem: Entry(shape, np.dtype(page.dtype), stack)}


_LISTERS: dict[str, Callable[[Path], dict[str, Entry]]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".mat": _matlab,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5", ".nxs"), _hdf5),
    **dict.fromkeys((".tif", ".tiff"), _tiff),
}
