"""A run again, from what `export` wrote in this or an earlier version."""

import csv
import itertools
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgi_rig.errors import InputError
from cgi_rig.exchange import containers
from cgi_rig.exchange.exporting import COLUMNS, IMAGES, MARK, Arrays
from cgi_rig.patterns import BASES, Patterns, as_patterns
from cgi_rig.patterns.given import Greys
from cgi_rig.patterns.source import Array
from cgi_rig.store import Run, migration, open_run, schema
from cgi_rig.store.header import Header, StoredPatterns, checked_notes, header_from
from cgi_rig.store.records import StoredBlock
from cgi_rig.store.writer import claimed, drafted, new_header

_KEPT = ("rig", "calibration", "mode", "stop_rule", "trace", "vitals", "rig_seconds")


def is_export(path: Path) -> bool:
    containers.check_file(path)
    if containers.is_container(path):
        return MARK in containers.entries(path)
    with path.open("rb") as file:
        return MARK.encode() in file.read(32)


def restore(
    exported: str | PathLike[str],
    path: str | PathLike[str],
    *,
    notes: Mapping[str, object] | None = None,
) -> Run:
    """A new run from what `export` wrote, with any further `notes`. It has no raw trace."""
    exported, path = Path(exported), Path(path)
    try:
        arrays, text = (_read_container if containers.is_container(exported) else _read_csv)(
            exported
        )
        described = json.loads(text)
        buckets, valid, noise, times_s, ids, numbers = (np.ravel(arrays[name]) for name in COLUMNS)
        old = _header(exported, described)
        patterns = _restored_patterns(old.patterns, ids, arrays.get("patterns"))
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
    kept = {name: getattr(old, name) for name in _KEPT}
    kept["notes"] = checked_notes({**old.notes, **checked_notes(notes)})
    round_ = old.wanted if old.stop_rule.continuous else None
    header = new_header(patterns, imported_from=exported.name, finished=True, round=round_, **kept)
    images = {name: arrays.get(name) for name in IMAGES}
    with claimed(path, new=True), drafted(path, patterns, header, images) as writer:
        writer.append([StoredBlock(np.arange(len(buckets)), buckets, noise, times_s, reasons)])
    return open_run(path)


def _header(exported: Path, described: dict[str, Any]) -> Header:
    if (found := described[MARK]) > schema.FORMAT_VERSION:
        raise InputError(f"{exported} was exported by a later version of cgi-rig: update this one.")
    settings = described["settings"]
    return header_from(migration.upgraded_settings(settings) if found == 1 else settings)


def _restored_patterns(old: StoredPatterns, ids: Array, pixels: Array | None) -> Patterns:
    """In the run's own compact form, unless somebody has changed them."""
    if old.encoding in BASES:
        if not 0 <= ids.min() <= ids.max() < old.shape[0] * old.shape[1]:
            raise ValueError("a pattern's number is not in the basis")
        own = old.stack(BASES[old.encoding](old.shape), ids.astype(np.int64))
    elif pixels is None:
        raise ValueError("it has no patterns")
    elif old.encoding == "u8":
        greys = np.rint(255 * np.clip((pixels - old.off) / (old.on - old.off), 0, 1))
        own = old.stack(Greys(greys.astype(np.uint8), white=255), np.arange(len(pixels)))
    else:
        own = replace(as_patterns(pixels), family=old.family, paired=old.paired)
    if pixels is None:
        return own
    same = own.shape == pixels.shape and all(
        np.allclose(own[where], pixels[where], atol=1e-6) for where, _ in own.chunks()
    )
    return own if same else as_patterns(pixels)


def _read_container(path: Path) -> tuple[Arrays, str]:
    found = containers.entries(path)
    names = [name for name in (MARK, "patterns", *COLUMNS, *IMAGES) if name in found]
    arrays = {name: containers.read(path, found[name]) for name in names}
    return arrays, arrays.pop(MARK).item()


def _read_csv(path: Path) -> tuple[Arrays, str]:
    """Also as a spreadsheet saves it again, with its own separator and decimal mark."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    separator = next(iter(re.findall("[,;\t]", lines[0])), ",")
    rows = (row for row in csv.reader(lines, delimiter=separator) if any(row))

    def numbers(cells: list[str]) -> Array:
        return np.array([cell.replace(",", ".") for cell in cells if cell], dtype=np.float64)

    described, images = next(rows)[1], {name: list[Array]() for name in IMAGES}
    for row in rows:
        if not row[0].startswith("#"):
            break
        images[row[0][2:]].append(numbers(row[1:]))
    header = list(itertools.takewhile(bool, row))
    table = np.array([numbers(row) for row in rows]).reshape(-1, len(header))
    arrays = {name: table[:, header.index(name)] for name in COLUMNS}
    if len(header) > len(COLUMNS):
        shape = [int(index) + 1 for index in header[-1].split("_")[1:]]
        arrays["patterns"] = table[:, len(COLUMNS) :].reshape(-1, *shape).astype(np.float32)
    return arrays | {name: np.array(image) for name, image in images.items() if image}, described
