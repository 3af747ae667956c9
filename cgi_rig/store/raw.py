"""What a run's buckets were derived from: the trace, and the frames as they were shown."""

import json
import math
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array
from cgi_rig.store import schema
from cgi_rig.store.records import StoredSection
from cgi_rig.store.run import reading

_LONGEST_CHUNK_S = 5.0
_ROWS_AT_ONCE = 200


def describe_trace(stream: Mapping[str, Any]) -> dict[str, Any]:
    """A card's samples are kept as 16-bit steps of its `limit`, and a meter's as they come."""
    limit = stream["limit"] if stream["rate_hz"] else None
    step = limit / -np.iinfo(schema.COUNT_TYPE).min if limit else None
    return {**stream, "channels": list(stream["channels"]), "limit": limit, "step": step}


def to_counts(samples: Array, step: float | None) -> Array:
    if step is None:
        return samples.astype(schema.READING_TYPE)
    ends = np.iinfo(schema.COUNT_TYPE)
    return np.asarray(np.clip(np.rint(samples / step), ends.min, ends.max), schema.COUNT_TYPE)


def _samples(blob: bytes, channels: int, step: float | None) -> Array:
    dtype = schema.COUNT_TYPE if step else schema.READING_TYPE
    counts: Array = np.frombuffer(blob, dtype).reshape(channels, -1)
    return np.asarray(counts * np.float32(step or 1))


def read_trace(
    path: str | PathLike[str], start_s: float = 0.0, stop_s: float = math.inf
) -> tuple[Array, Array]:
    """A run's raw samples as (channels, n), and the time of each, on the clock of its readings."""
    with reading(Path(path)) as db:
        described = db.execute("SELECT json FROM settings WHERE name = 'trace'").fetchone()
        if not described:
            raise InputError(f"{path} holds no raw trace: only runs made by `acquire` do.")
        trace, window = json.loads(described[0]), (start_s - _LONGEST_CHUNK_S, stop_s)
        chosen = "FROM trace WHERE start_s BETWEEN ? AND ?"
        (size,) = db.execute(f"SELECT total(length(samples)) {chosen}", window).fetchone()
        if 6 * size > limits.MAX_ARRAY_BYTES:
            raise InputError("That much trace would not fit in memory: give start_s and stop_s.")
        samples, times_s = [np.empty((len(trace["channels"]), 0), np.float32)], [np.empty(0)]
        for first_s, channels, blob in db.execute(
            f"SELECT start_s, channels, samples {chosen}", window
        ):
            part = _samples(blob, channels, trace["step"])
            since_s = (
                np.arange(part.shape[1]) / trace["rate_hz"]
                if trace["step"]
                else part[1] - part[1, 0]
            )
            inside = (first_s + since_s >= start_s) & (first_s + since_s < stop_s)
            samples.append(part[:, inside])
            times_s.append(first_s + since_s[inside])
    return np.hstack(samples), np.concatenate(times_s)


def trace_end_s(path: Path) -> float:
    """A time that is after all that the run has."""
    with reading(path) as db:
        (last_s,) = db.execute("SELECT max(start_s) FROM trace").fetchone()
    return 0.0 if last_s is None else math.ceil(last_s + _LONGEST_CHUNK_S)


def stored_chunks(path: Path, segment: int, step: float | None) -> Iterator[tuple[Array, float]]:
    """The samples of each, and its host time."""
    for host_s, channels, blob in _rows(path, "trace", "host_s, channels, samples", segment):
        yield _samples(blob, channels, step).astype(np.float64), host_s


def stored_sections(path: Path, segment: int) -> Iterator[StoredSection]:
    columns = "kind, frames, flips_s, stride, rechecks"
    for kind, frames, flips, stride, rechecks in _rows(path, "passages", columns, segment):
        flips_s = np.frombuffer(flips, "<f8")
        slots = np.frombuffer(frames, "<i8").reshape(len(flips_s), -1)
        yield StoredSection(segment, kind, slots, flips_s, stride, rechecks)


def _rows(path: Path, table: str, columns: str, segment: int) -> Iterator[Any]:
    """A few at a time, since an hour's trace does not fit in memory."""
    query = f"SELECT id, {columns} FROM {table} WHERE id > ? AND sitting = ? ORDER BY id LIMIT ?"
    last = 0
    while True:
        with reading(path) as db:
            rows = db.execute(query, (last, segment, _ROWS_AT_ONCE)).fetchall()
        if not rows:
            return
        last = rows[-1][0]
        yield from (row[1:] for row in rows)
