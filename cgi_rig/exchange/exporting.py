"""A run for other programs, as NPZ, MAT, HDF5 or CSV, and the way back from those."""

import csv
import itertools
import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgi_rig.errors import InputError
from cgi_rig.exchange import containers
from cgi_rig.patterns import BASES, Patterns, as_patterns
from cgi_rig.patterns.given import Greys
from cgi_rig.patterns.source import Array
from cgi_rig.store.records import StoredBlock
from cgi_rig.store.run import Run, open_run
from cgi_rig.store.writer import claimed, drafted

_log = logging.getLogger(__name__)

Arrays = dict[str, Array]
_MARK = "cgi_rig_export"
_COLUMNS = ("buckets", "valid", "noise", "times_s", "pattern_numbers", "reason_numbers")
_IMAGES = ("truth", "flat_field")
_KEPT_SETTINGS = ("rig", "mode", "course", "round", "trace", "calibration", "vitals", "rig_seconds")
_MOST_PACKED_BYTES = 32 << 20
_MOST_BYTES, _MOST_CSV_VALUES, _MOST_CSV_COLUMNS = 2 << 30, 1 << 24, 16_384


def export(run: Run | str | PathLike[str], path: str | PathLike[str]) -> None:
    """Every reading, valid or not, with its pattern, its unit and the run's settings."""
    run, path = run if isinstance(run, Run) else open_run(run), Path(path)
    if (write := WRITERS.get(path.suffix.lower())) is None:
        raise InputError(f"Cannot export as {path}: end it in {', '.join(WRITERS)}, .tiff or .gif.")
    if not len(run):
        raise InputError(f"{run.path} has no readings to export.")
    reasons = [None, *sorted(set(filter(None, run.reasons)))]
    unit = run.settings.get("trace", {}).get("unit", "as imported")
    described = {
        _MARK: 1,
        "units": {"buckets": unit, "noise": unit, "times_s": "s", "patterns": "1 is fully on"},
        "reasons": reasons,
        "settings": run.settings,
    }
    numbers = np.array([reasons.index(reason) for reason in run.reasons], dtype=np.int16)
    columns = run.buckets, run.valid, run.noise, run.times_s, run.pattern_ids, numbers
    arrays = dict(zip(_COLUMNS, columns, strict=True))
    arrays |= {name: image for name in _IMAGES if (image := run.array(name)) is not None}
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
    if run.settings["patterns"]["encoding"] not in BASES:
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
        save(file, allow_pickle=False, **arrays, **{_MARK: np.array(described)})


def _write_mat(path: Path, arrays: Arrays, described: str) -> None:
    from scipy.io import savemat

    with path.open("wb") as file:
        savemat(
            file,
            {**arrays, _MARK: described},
            do_compression=_worth_packing(arrays),
            oned_as="column",
        )


def _write_hdf5(path: Path, arrays: Arrays, described: str) -> None:
    import h5py

    units = json.loads(described)["units"]
    packing = "gzip" if _worth_packing(arrays) else None
    with h5py.File(path, "w") as file:
        file[_MARK] = described
        for name, values in arrays.items():
            dataset = file.create_dataset(name, data=values, compression=packing)
            if name in units:
                dataset.attrs["units"] = units[name]


def _write_csv(path: Path, arrays: Arrays, described: str) -> None:
    """A row for each reading, with its pixels. The other things come first, as comments."""
    pixels = arrays.get("patterns", np.empty((len(arrays["buckets"]), 0, 0)))
    header = [*_COLUMNS, *(f"pixel_{y}_{x}" for y, x in np.ndindex(pixels.shape[1:]))]
    columns = [(arrays[name] * 1).tolist() for name in _COLUMNS]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([f"# {_MARK}", described])
        writer.writerows(
            [f"# {name}", *row]
            for name in _IMAGES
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


def is_export(path: Path) -> bool:
    containers.check_file(path)
    if containers.is_container(path):
        return _MARK in containers.entries(path)
    with path.open("rb") as file:
        return _MARK.encode() in file.read(32)


def restore(exported: str | PathLike[str], path: str | PathLike[str]) -> Run:
    """A new run from what `export` wrote. It has no raw trace."""
    exported, path = Path(exported), Path(path)
    try:
        arrays, text = (_read_container if containers.is_container(exported) else _read_csv)(
            exported
        )
        described = json.loads(text)
        buckets, valid, noise, times_s, ids, numbers = (np.ravel(arrays[name]) for name in _COLUMNS)
        patterns = _restored_patterns(
            described["settings"]["patterns"], ids, arrays.get("patterns")
        )
        reasons = tuple(
            None if good else described["reasons"][int(number)] or "marked invalid"
            for good, number in zip(valid, numbers, strict=True)
        )
        if {len(patterns), len(valid), len(noise), len(times_s)} != {len(buckets)}:
            raise ValueError("its arrays differ in length")
        if not np.isfinite(buckets).all():
            raise ValueError("a bucket is not a number")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise InputError(
            f"{exported} is no longer as `cgi-rig export` wrote it ({error}): export the run again."
        ) from error
    settings = {
        name: value for name, value in described["settings"].items() if name in _KEPT_SETTINGS
    }
    if settings.get("course", {}).get("continuous"):
        settings.setdefault("round", described["settings"]["patterns"]["wanted"])
    settings["imported_from"], images = exported.name, {name: arrays.get(name) for name in _IMAGES}
    with claimed(path, new=True), drafted(path, patterns, settings, images) as writer:
        writer.append([StoredBlock(np.arange(len(buckets)), buckets, noise, times_s, reasons)])
    return open_run(path)


def _restored_patterns(held: dict[str, Any], ids: Array, pixels: Array | None) -> Patterns:
    """In the run's own compact form, unless somebody has changed them."""
    levels, shape = (held["off"], held["on"], held["family"]), tuple(held["shape"])
    if held["encoding"] in BASES:
        if not 0 <= ids.min() <= ids.max() < shape[0] * shape[1]:
            raise ValueError("a pattern's number is not in the basis")
        own = Patterns(BASES[held["encoding"]](shape), ids.astype(np.int64), *levels)
    elif pixels is None:
        raise ValueError("it has no patterns")
    elif held["encoding"] == "u8":
        greys = np.rint(255 * np.clip((pixels - levels[0]) / (levels[1] - levels[0]), 0, 1))
        own = Patterns(Greys(greys.astype(np.uint8), white=255), np.arange(len(pixels)), *levels)
    else:
        given = as_patterns(pixels)
        own = Patterns(given.source, given.rows, given.off, given.on, held["family"])
    if pixels is None:
        return own
    same = own.shape == pixels.shape and all(
        np.allclose(own[where], pixels[where], atol=1e-6) for where, _ in own.chunks()
    )
    return own if same else as_patterns(pixels)


def _read_container(path: Path) -> tuple[Arrays, str]:
    found = containers.entries(path)
    names = [name for name in (_MARK, "patterns", *_COLUMNS, *_IMAGES) if name in found]
    arrays = {name: containers.read(path, found[name]) for name in names}
    return arrays, arrays.pop(_MARK).item()


def _read_csv(path: Path) -> tuple[Arrays, str]:
    """Also as a spreadsheet saves it again, with its own separator and decimal mark."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    separator = next(iter(re.findall("[,;\t]", lines[0])), ",")
    rows = (row for row in csv.reader(lines, delimiter=separator) if any(row))

    def numbers(cells: list[str]) -> Array:
        return np.array([cell.replace(",", ".") for cell in cells if cell], dtype=np.float64)

    described, images = next(rows)[1], {name: list[Array]() for name in _IMAGES}
    for row in rows:
        if not row[0].startswith("#"):
            break
        images[row[0][2:]].append(numbers(row[1:]))
    header = list(itertools.takewhile(bool, row))
    table = np.array([numbers(row) for row in rows]).reshape(-1, len(header))
    arrays = {name: table[:, header.index(name)] for name in _COLUMNS}
    if len(header) > len(_COLUMNS):
        shape = [int(index) + 1 for index in header[-1].split("_")[1:]]
        arrays["patterns"] = table[:, len(_COLUMNS) :].reshape(-1, *shape).astype(np.float32)
    return arrays | {name: np.array(image) for name, image in images.items() if image}, described
