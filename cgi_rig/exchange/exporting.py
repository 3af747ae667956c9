"""A run for other programs, as NPZ, MAT, HDF5 or CSV."""

import csv
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from cgi_rig.errors import InputError
from cgi_rig.patterns import BASES
from cgi_rig.patterns.source import Array
from cgi_rig.store import schema
from cgi_rig.store.run import Run, as_run

_log = logging.getLogger(__name__)

Arrays = dict[str, Array]
MARK = "cgi_rig_export"
COLUMNS = ("buckets", "valid", "noise", "times_s", "pattern_numbers", "reason_numbers")
IMAGES = ("truth", "flat_field")
_MOST_PACKED_BYTES = 32 << 20
_MOST_BYTES, _MOST_CSV_VALUES, _MOST_CSV_COLUMNS = 2 << 30, 1 << 24, 16_384


def export(run: Run | str | PathLike[str], path: str | PathLike[str]) -> None:
    """Every reading, valid or not, with its pattern, its unit and the run's settings and notes."""
    run, path = as_run(run), Path(path)
    if (write := WRITERS.get(path.suffix.lower())) is None:
        raise InputError(f"Cannot export as {path}: end it in {', '.join(WRITERS)}, .tiff or .gif.")
    if not len(run):
        raise InputError(f"{run.path} has no readings to export.")
    reasons = [None, *sorted(set(filter(None, run.reasons)))]
    unit = run.header.unit or "as imported"
    described = {
        MARK: schema.FORMAT_VERSION,
        "units": {"buckets": unit, "noise": unit, "times_s": "s", "patterns": "1 is fully on"},
        "reasons": reasons,
        "settings": run.settings,
    }
    numbers = np.array([reasons.index(reason) for reason in run.reasons], dtype=np.int16)
    columns = run.buckets, run.valid, run.noise, run.times_s, run.pattern_ids, numbers
    arrays = dict(zip(COLUMNS, columns, strict=True))
    arrays |= {name: image for name in IMAGES if (image := run.array(name)) is not None}
    with new_file(path) as draft:
        write(draft, arrays | _patterns(run, as_text=write is _write_csv), json.dumps(described))


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A draft that takes the name once it is whole. The name may be that of the original data."""
    if path.exists():
        raise InputError(f"{path} already exists: use another name, or remove it first.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_stem(f"{path.stem}-cgi-rig-draft")
    try:
        yield draft
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _patterns(run: Run, *, as_text: bool) -> Arrays:
    patterns = run.patterns
    whole = patterns.source.binary and {patterns.off, patterns.on} <= {-1, 0, 1}
    dtype, (count, height, width) = np.dtype(np.int8 if whole else np.float32), patterns.shape
    fits = count * height * width * dtype.itemsize < _MOST_BYTES
    if as_text:
        fits = count * height * width <= _MOST_CSV_VALUES and height * width < _MOST_CSV_COLUMNS
    if fits:
        return {"patterns": np.asarray(patterns, dtype)}
    if run.header.patterns.encoding not in BASES:
        remedy = "use .npz or .h5" if as_text else "read them in parts from Python, by run.patterns"
        raise InputError(f"These patterns are too large to export in this way: {remedy}.")
    _log.warning("The patterns are too large to write out, so only their numbers in the basis are.")
    return {}


def _worth_packing(arrays: Arrays) -> bool:
    """Random patterns pack at only 10 MB a second."""
    return sum(values.nbytes for values in arrays.values()) < _MOST_PACKED_BYTES


def _write_npz(path: Path, arrays: Arrays, described: str) -> None:
    with path.open("wb") as file:
        save = np.savez_compressed if _worth_packing(arrays) else np.savez
        save(file, allow_pickle=False, **arrays, **{MARK: np.array(described)})


def _write_mat(path: Path, arrays: Arrays, described: str) -> None:
    from scipy.io import savemat

    with path.open("wb") as file:
        savemat(
            file,
            {**arrays, MARK: described},
            do_compression=_worth_packing(arrays),
            oned_as="column",
        )


def _write_hdf5(path: Path, arrays: Arrays, described: str) -> None:
    import h5py

    units = json.loads(described)["units"]
    packing = "gzip" if _worth_packing(arrays) else None
    with h5py.File(path, "w") as file:
        file[MARK] = described
        for name, values in arrays.items():
            dataset = file.create_dataset(name, data=values, compression=packing)
            if name in units:
                dataset.attrs["units"] = units[name]


def _write_csv(path: Path, arrays: Arrays, described: str) -> None:
    """A row for each reading, with its pixels. The other things come first, as comments."""
    pixels = arrays.get("patterns", np.empty((len(arrays["buckets"]), 0, 0)))
    header = [*COLUMNS, *(f"pixel_{y}_{x}" for y, x in np.ndindex(pixels.shape[1:]))]
    columns = [(arrays[name] * 1).tolist() for name in COLUMNS]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([f"# {MARK}", described])
        writer.writerows(
            [f"# {name}", *row]
            for name in IMAGES
            if name in arrays
            for row in arrays[name].tolist()
        )
        writer.writerow(header)
        for *numbers, pattern in zip(*columns, pixels, strict=True):
            writer.writerow([*numbers, *pattern.ravel().tolist()])


WRITERS: dict[str, Callable[[Path, Arrays, str], None]] = {
    ".npz": _write_npz,
    ".mat": _write_mat,
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".csv": _write_csv,
}
