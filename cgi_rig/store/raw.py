"""What a run's buckets were derived from: the trace, and the frames as they were shown."""

import math
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgi_drivers import CardStream, Chunk, MeterStream, Stream
from cgi_rig import limits
from cgi_rig.arguments import number
from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array
from cgi_rig.store.database import read_header, reading
from cgi_rig.store.records import StoredSection
from cgi_rig.store.run import Run

_LONGEST_CHUNK_S = 5.0
_ROWS_AT_ONCE = 200


def _form(stream: Stream) -> tuple[np.dtype[Any], float]:
    """The type of a stored sample, and what one of it stands for."""
    if isinstance(stream, MeterStream):  # its rows hold host times
        return np.dtype("<f8"), 1.0
    return np.dtype("<i2" if stream.step else "<f4"), stream.step or 1.0


def to_stored(samples: Array, stream: Stream) -> Array:
    dtype, step = _form(stream)
    if dtype.kind == "i":
        samples = np.clip(np.rint(samples / step), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return samples.astype(dtype)


def _samples(blob: bytes, stream: Stream) -> Array:
    dtype, step = _form(stream)
    stored: Array = np.frombuffer(blob, dtype).reshape(len(stream.channels), -1)
    return np.asarray(stored * np.float32(step))


def read_trace(
    path: str | PathLike[str], start_s: float = 0.0, stop_s: float = math.inf
) -> tuple[Array, Array]:
    """A run's raw samples as (channels, n), and the time of each, on the clock of its readings."""
    start_s, stop_s = number("start_s", start_s), number("stop_s", stop_s)
    with reading(Path(path)) as db:
        header, window = read_header(db), (start_s - _LONGEST_CHUNK_S, stop_s)
        if (stream := header.trace) is None or header.imported_from:
            raise InputError(f"{path} holds no raw trace: only runs made by `acquire` do.")
        chosen = "FROM trace WHERE start_s BETWEEN ? AND ?"
        (size,) = db.execute(f"SELECT total(length(samples)) {chosen}", window).fetchone()
        if 6 * size > limits.MAX_ARRAY_BYTES:
            raise InputError("That much trace would not fit in memory: give start_s and stop_s.")
        samples, times_s = [np.empty((len(stream.channels), 0), np.float32)], [np.empty(0)]
        for first_s, blob in db.execute(f"SELECT start_s, samples {chosen}", window):
            part = _samples(blob, stream)
            if isinstance(stream, CardStream):
                taken_s = first_s + np.arange(part.shape[1]) / stream.rate_hz
            else:
                taken_s = first_s + (part[1] - part[1, 0])
            inside = (taken_s >= start_s) & (taken_s < stop_s)
            samples.append(part[:, inside])
            times_s.append(taken_s[inside])
    return np.hstack(samples), np.concatenate(times_s)


def trace_end_s(run: Run) -> float:
    """A time that is after all that the run has."""
    with run.database() as db:
        (last_s,) = db.execute("SELECT max(start_s) FROM trace").fetchone()
    return 0.0 if last_s is None else float(math.ceil(last_s + _LONGEST_CHUNK_S))


def stored_chunks(run: Run, segment: int) -> Iterator[Chunk]:
    stream = run.header.segments[segment].stream
    for host_s, blob in _rows(run, "trace", "host_s, samples", segment):
        yield Chunk(_samples(blob, stream).astype(np.float64), host_s)


def stored_sections(run: Run, segment: int) -> Iterator[StoredSection]:
    for kind, frames, flips, hold in _rows(run, "sections", "kind, frames, flips_s, hold", segment):
        flips_s = np.frombuffer(flips, "<f8")
        slots = np.frombuffer(frames, "<i8").reshape(len(flips_s) // hold, -1)
        yield StoredSection(segment, kind, slots, flips_s, hold)


def _rows(run: Run, table: str, columns: str, segment: int) -> Iterator[Any]:
    """A few at a time, since an hour's trace does not fit in memory."""
    query = f"SELECT id, {columns} FROM {table} WHERE id > ? AND segment = ? ORDER BY id LIMIT ?"
    last = 0
    while True:
        with run.database() as db:
            rows = db.execute(query, (last, segment, _ROWS_AT_ONCE)).fetchall()
        if not rows:
            return
        last = rows[-1][0]
        yield from (row[1:] for row in rows)
