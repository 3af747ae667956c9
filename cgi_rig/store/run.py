"""Reading a run file, finished or still growing."""

import io
import json
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns import BASES, Patterns
from cgi_rig.patterns.source import Array, Source
from cgi_rig.store import schema, stacks

_ROWS_AT_ONCE = 50_000
_RECENT_CYCLES, _RECENT_READINGS = 4, 2000


@dataclass(frozen=True, eq=False)
class Run:
    """A run as it stood when it was opened, one entry a reading, in order of storage.

    `reasons` says why a reading is not valid. `noise` and `times_s` are NaN where unknown.
    """

    path: Path
    rig_seconds: float | None
    settings: dict[str, Any] = field(repr=False)
    buckets: Array = field(repr=False)
    noise: Array = field(repr=False)
    times_s: Array = field(repr=False)
    reasons: tuple[str | None, ...] = field(repr=False)
    pattern_ids: Array = field(repr=False)
    skipped: int = field(default=0, repr=False)

    def __len__(self) -> int:
        return len(self.buckets)

    @cached_property
    def valid(self) -> Array:
        return np.array([reason is None for reason in self.reasons], dtype=bool)

    @cached_property
    def patterns(self) -> Patterns:
        held = self.settings["patterns"]
        if held["encoding"] in BASES:
            source, rows = BASES[held["encoding"]](tuple(held["shape"])), self.pattern_ids
            return Patterns(source, rows, held["off"], held["on"], held["family"])
        ids, rows = np.unique(self.pattern_ids, return_inverse=True)
        return Patterns(self.stored_patterns(ids), rows, held["off"], held["on"], held["family"])

    def __bool__(self) -> bool:
        return True

    @property
    def continuous(self) -> bool:
        return bool(self.settings.get("course", {}).get("continuous"))

    @property
    def wanted(self) -> int:
        """The valid readings that were asked for, which are one round of a continuous run."""
        return _wanted(self.settings)

    @property
    def finished(self) -> bool:
        """Whether it came to its own end. Otherwise it is being recorded, or can be resumed."""
        complete = not self.continuous and self.valid.sum() >= self.wanted
        return bool(complete or self.settings.get("finished", "sittings" not in self.settings))

    @cached_property
    def order(self) -> Array:
        """The numbers of the patterns that it set out to show."""
        order = self.array("order")
        return np.arange(self.settings["patterns"]["wanted"]) if order is None else order

    @cached_property
    def truth(self) -> Array | None:
        return self.array("truth")

    @cached_property
    def flat_field(self) -> Array | None:
        """The light that each pixel got, over their mean, if that was calibrated."""
        return self.array("flat_field")

    def array(self, name: str) -> Array | None:
        with reading(self.path) as db:
            stored = db.execute("SELECT npy FROM arrays WHERE name = ?", [name]).fetchone()
            return np.load(io.BytesIO(stored[0])) if stored else None

    @property
    def amperes(self) -> Array | None:
        """The buckets as photocurrent, by the gain that the rig declared, if a card read them."""
        volts_per_ampere = self.settings.get("trace", {}).get("volts_per_ampere")
        return self.buckets / volts_per_ampere if volts_per_ampere else None

    def summary(self) -> dict[str, Any]:
        """The facts that `cgi-rig info` prints."""
        held, valid = self.settings["patterns"], int(self.valid.sum())
        return {
            "path": str(self.path),
            "created": self.settings["created"],
            "format_version": schema.FORMAT_VERSION,
            "family": held["family"],
            "shape": held["shape"],
            "pairs": held["off"] == -held["on"],
            "sync_mode": self.settings.get("mode"),
            "unit": self.settings.get("trace", {}).get("unit"),
            "wanted_readings": self.wanted,
            "finished": self.finished,
            "readings": len(self),
            "valid_readings": valid,
            "invalid_readings": dict(Counter(reason for reason in self.reasons if reason)),
            "rig_seconds": self.rig_seconds,
            "readings_per_second": valid / self.rig_seconds if self.rig_seconds else None,
            "calibrated": self.settings.get("calibration", {}).get("created"),
            "has_truth": self.truth is not None,
            "imported_from": self.settings.get("imported_from"),
        }

    def stored_patterns(self, ids: Array) -> Source:
        with reading(self.path) as db:

            def pixels_of(pattern: int) -> bytes:
                query = db.execute("SELECT pixels FROM patterns WHERE id = ?", [pattern])
                return bytes(query.fetchone()[0])

            return stacks.decode(self.settings["patterns"], ids, pixels_of)

    def blocks(self) -> Array:
        """For each block, when it started and ended, and how many valid readings it has."""
        query = (
            "SELECT start_s, end_s, total(reason IS NULL) FROM readings JOIN blocks "
            "ON block = blocks.id WHERE readings.id > ? GROUP BY block"
        )
        with reading(self.path) as db:
            return np.array(db.execute(query, [self.skipped]).fetchall(), float).reshape(-1, 3)


def open_run(path: str | PathLike[str], *, recent: bool = False) -> Run:
    """Read a run. The file is not held open, and its patterns are read when first used.

    `recent` leaves out the long-past readings of a continuous run.
    """
    path = Path(path).absolute()
    with reading(path) as db:
        settings = {name: json.loads(text) for name, text in db.execute("SELECT * FROM settings")}
        held, stored, skipped = settings["patterns"], _count(db), 0
        limits.check_image_shape((int(held["shape"][0]), int(held["shape"][1])))
        if recent and settings.get("course", {}).get("continuous"):
            skipped = max(0, stored - _RECENT_CYCLES * _wanted(settings) - _RECENT_READINGS)
        limits.check_stored_readings(stored - skipped)
        query = "SELECT pattern, bucket, noise, time_s, reason FROM readings WHERE id > ?"
        rows = db.execute(query, [skipped])
        reasons: list[str | None] = []
        numbers = np.empty((4, stored - skipped))
        while lot := rows.fetchmany(_ROWS_AT_ONCE):
            *columns, said = zip(*lot, strict=True)
            numbers[:, len(reasons) : len(reasons) + len(lot)] = np.array(columns, np.float64)
            reasons += [reason and sys.intern(reason) for reason in said]
        if len(reasons) < stored - skipped or not np.isfinite(numbers[:2]).all():
            raise ValueError("readings are missing")
    ids, buckets, noise, times_s = numbers
    return Run(
        path,
        settings.get("rig_seconds"),
        settings,
        buckets,
        noise,
        times_s,
        tuple(reasons),
        ids.astype(np.int64),
        skipped,
    )


def stored_readings(path: Path) -> int:
    """How many readings a run has by now, without reading them."""
    with reading(path) as db:
        return _count(db)


def _wanted(settings: dict[str, Any]) -> int:
    return int(settings.get("round", settings["patterns"]["wanted"]))


def _count(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT max(id) FROM readings").fetchone()[0] or 0)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of a run file."""
    if not path.is_file():
        raise InputError(f"There is no run file at {path}: check the path.")
    foreign = f"{path} is not a cgi-rig run file: make one from it with `cgi-rig import`."
    try:
        # Read-write where allowed, so that SQLite can tidy up after a writer that was killed.
        with closing(sqlite3.connect(schema.uri(path, "rw"), uri=True, timeout=30)) as db:
            db.execute("PRAGMA query_only = ON")
            db.execute("BEGIN")
            if db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                raise InputError(foreign)
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > schema.FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {found}, and this cgi-rig reads up to format "
                    f"{schema.FORMAT_VERSION}: update cgi-rig."
                )
            yield db
    except InputError:
        raise
    except (sqlite3.Error, TypeError, ValueError, LookupError, EOFError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise InputError(foreign) from error
        raise InputError(
            f"The run file {path} cannot be read ({error}): it may be damaged or only partly "
            "copied, so copy it again from where it was recorded."
        ) from error
