"""A run as it stands, finished or still growing."""

import io
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgi_drivers import CardStream
from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns import BASES, Patterns
from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.store import schema
from cgi_rig.store.database import count_readings, format_of, read_header, reading
from cgi_rig.store.header import Header, Note
from cgi_rig.store.stacks import PixelCache

_ROWS_AT_ONCE = 50_000
_RECENT_CYCLES, _RECENT_READINGS = 4, 2000


@dataclass(frozen=True, eq=False)
class Run:
    """A run as it stood when it was opened, one entry a reading, in order of storage.

    `reasons` says why a reading is not valid. `noise` and `times_s` are NaN where unknown. With
    several channels, `buckets` and `noise` have a column for each. `skipped` readings came before.
    """

    path: Path
    format_version: int = field(repr=False)
    header: Header = field(repr=False)
    skipped: int = field(repr=False)
    pattern_ids: Array = field(repr=False)
    buckets: Array = field(repr=False)
    noise: Array = field(repr=False)
    times_s: Array = field(repr=False)
    valid: Array = field(repr=False)
    reasons: tuple[str | None, ...] = field(repr=False)
    _pixels: PixelCache = field(repr=False)

    def __len__(self) -> int:
        return len(self.buckets)

    def __bool__(self) -> bool:
        return True

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The header as plain dictionaries."""
        return self.header.as_settings()

    @property
    def notes(self) -> dict[str, Note]:
        return dict(self.header.notes)

    @property
    def rig_seconds(self) -> float | None:
        return self.header.rig_seconds

    @property
    def continuous(self) -> bool:
        return self.header.stop_rule.continuous

    @property
    def wanted(self) -> int:
        return self.header.wanted

    @property
    def finished(self) -> bool:
        """Whether it came to its own end. Otherwise it is being recorded, or can be resumed."""
        return self.header.finished or bool(not self.continuous and self.valid.sum() >= self.wanted)

    @cached_property
    def patterns(self) -> Patterns:
        return self.stored_patterns(self.pattern_ids)

    @cached_property
    def order(self) -> Array:
        """The numbers of the patterns that it set out to show."""
        order = self.array("order")
        return np.arange(self.header.patterns.wanted) if order is None else order

    @cached_property
    def truth(self) -> Array | None:
        return self.array("truth")

    @cached_property
    def flat_field(self) -> Array | None:
        """The light that each pixel got, over their mean, if that was calibrated."""
        return self.array("flat_field")

    @property
    def amperes(self) -> Array | None:
        """The buckets as photocurrent, by the gain that the rig declared, if a card read them."""
        trace = self.header.trace
        gain = trace.volts_per_ampere if isinstance(trace, CardStream) else None
        return self.buckets / gain if gain else None

    def valid_readings(self) -> Readings:
        """What a solver may see of it."""
        noise, times_s = (v if np.isfinite(v).all() else None for v in (self.noise, self.times_s))
        shape = len(self), len(self.header.channels)
        noise = None if noise is None else noise.reshape(shape)
        return Readings(self.patterns, self.buckets.reshape(shape), noise, times_s).select(
            self.valid
        )

    def summary(self) -> dict[str, Any]:
        """The facts that `cgi-rig info` prints."""
        header, valid = self.header, int(self.valid.sum())
        return {
            "path": str(self.path),
            "uuid": header.uuid,
            "created": header.created,
            "format_version": self.format_version,
            "family": header.patterns.family,
            "shape": list(header.patterns.shape),
            "channels": len(header.channels),
            "pairs": header.patterns.paired,
            "sync_mode": header.mode and header.mode.value,
            "unit": header.unit,
            "wanted_readings": self.wanted,
            "finished": self.finished,
            "readings": len(self),
            "valid_readings": valid,
            "invalid_readings": dict(Counter(reason for reason in self.reasons if reason)),
            "rig_seconds": self.rig_seconds,
            "readings_per_second": valid / self.rig_seconds if self.rig_seconds else None,
            "calibrated": header.calibration and header.calibration.get("created"),
            "has_truth": self.truth is not None,
            "imported_from": header.imported_from,
            "notes": self.notes,
        }

    def caught_up(self, *, recent: bool = False) -> Run:
        """The run as it stands now. Only what has been added is read."""
        return _read(self.path, self, recent)

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        """Its file, unless another run has taken that name since."""
        with reading(self.path) as db:
            if read_header(db).uuid != self.header.uuid:
                raise InputError(
                    f"{self.path} has been replaced by another run since it was opened: open it "
                    "again, or put the first one back."
                )
            yield db

    def array(self, name: str) -> Array | None:
        with self.database() as db:
            stored = db.execute("SELECT npy FROM arrays WHERE name = ?", [name]).fetchone()
            return np.load(io.BytesIO(stored[0])) if stored else None

    def stored_patterns(self, ids: Array) -> Patterns:
        described = self.header.patterns
        if basis := BASES.get(described.encoding):
            return described.stack(basis(described.shape), ids)
        with self.database() as db:
            return described.stack(*self._pixels.look_up(db, described, ids))

    def blocks(self, after: int = 0) -> Array:
        """For each block after so many readings: its start, its end, and its valid readings."""
        query = (
            "SELECT start_s, end_s, total(reason IS NULL) FROM readings JOIN blocks "
            "ON block = blocks.id WHERE readings.id > ? AND readings.id <= ? GROUP BY block"
        )
        span = max(after, self.skipped), self.skipped + len(self)
        with self.database() as db:
            return np.array(db.execute(query, span).fetchall(), float).reshape(-1, 3)


def open_run(path: str | PathLike[str], *, recent: bool = False) -> Run:
    """Read a run. The file is not kept open, and its patterns are read when first used.

    `recent` leaves out the long-past readings of a continuous run.
    """
    return _read(Path(path).absolute(), None, recent)


def as_run(run: Run | str | PathLike[str]) -> Run:
    return run if isinstance(run, Run) else open_run(run)


def _read(path: Path, earlier: Run | None, recent: bool) -> Run:
    with reading(path) as db:
        header, stored, skipped = read_header(db), count_readings(db), 0
        if recent and header.stop_rule.continuous:
            skipped = max(0, stored - _RECENT_CYCLES * header.wanted - _RECENT_READINGS)
        limits.check_stored_readings(stored - skipped)
        if earlier and not (
            earlier.header.uuid == header.uuid
            and earlier.skipped <= skipped <= earlier.skipped + len(earlier) <= stored
        ):
            earlier = None
        known = earlier.skipped + len(earlier) if earlier else skipped
        columns, reasons = _read_rows(db, len(header.channels), known, stored - known)
        version = format_of(db)
    if earlier:
        kept = slice(skipped - earlier.skipped, None)
        columns = {k: np.concatenate([getattr(earlier, k)[kept], v]) for k, v in columns.items()}
        reasons = earlier.reasons[kept] + reasons
    pixels = earlier._pixels if earlier else PixelCache()
    return Run(path, version, header, skipped, **columns, reasons=reasons, _pixels=pixels)


def _read_rows(
    db: sqlite3.Connection, channels: int, after: int, count: int
) -> tuple[dict[str, Array], tuple[str | None, ...]]:
    query = "SELECT {} FROM readings WHERE id > ? ORDER BY id"
    rows = db.execute(query.format("pattern, bucket, noise, time_s, reason"), [after])
    reasons: list[str | None] = []
    numbers = np.empty((4, count))
    while lot := rows.fetchmany(_ROWS_AT_ONCE):
        *columns, said = zip(*lot, strict=True)
        numbers[:, len(reasons) : len(reasons) + len(lot)] = np.array(columns, np.float64)
        reasons += [reason and sys.intern(reason) for reason in said]
    if len(reasons) < count or not np.isfinite(numbers[:2]).all():
        raise ValueError("readings are missing")
    ids, buckets, noise, times_s = numbers
    if channels > 1:
        blobs = b"".join(blob for (blob,) in db.execute(query.format("channels"), [after]))
        both = np.frombuffer(blobs, schema.CHANNEL_TYPE).reshape(count, 2, channels)
        buckets, noise = both[:, 0].copy(), both[:, 1].copy()
    valid = np.array([reason is None for reason in reasons], dtype=bool)
    return {
        "pattern_ids": ids.astype(np.int64),
        "buckets": buckets,
        "noise": noise,
        "times_s": times_s,
        "valid": valid,
    }, tuple(reasons)
