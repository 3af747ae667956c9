"""Reading a run file, finished or still growing."""

import io
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgi_rig.errors import InputError
from cgi_rig.patterns import BASES, Patterns
from cgi_rig.patterns.given import Bits, Greys
from cgi_rig.patterns.source import Array, Source
from cgi_rig.store import schema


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
        return Patterns(self._load(ids), rows, held["off"], held["on"], held["family"])

    @cached_property
    def truth(self) -> Array | None:
        return self.array("truth")

    @cached_property
    def flat_field(self) -> Array | None:
        """The light that each pixel got, over their mean, if that was calibrated."""
        return self.array("flat_field")

    def array(self, name: str) -> Array | None:
        with _reading(self.path) as db:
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
            "wanted_readings": held["wanted"],
            "readings": len(self),
            "valid_readings": valid,
            "invalid_readings": dict(Counter(reason for reason in self.reasons if reason)),
            "rig_seconds": self.rig_seconds,
            "readings_per_second": valid / self.rig_seconds if self.rig_seconds else None,
            "calibrated": self.settings.get("calibration", {}).get("created"),
            "has_truth": self.truth is not None,
            "imported_from": self.settings.get("imported_from"),
        }

    def _load(self, ids: Array) -> Source:
        held = self.settings["patterns"]
        (height, width), bits = held["shape"], held["encoding"] == "bits"
        dtype, white = schema.PIXEL_TYPES[held["encoding"]]
        values = np.empty((len(ids), -(-height * width // 8) if bits else height * width), dtype)
        with _reading(self.path) as db:
            for row, pattern in zip(values, ids.tolist(), strict=True):
                (pixels,) = db.execute(
                    "SELECT pixels FROM patterns WHERE id=?", [pattern]
                ).fetchone()
                row[:] = np.frombuffer(pixels, dtype)
        if bits:
            return Bits((height, width), values)
        return Greys(values.reshape(-1, height, width), white=white)


def open_run(path: str | PathLike[str]) -> Run:
    """Read a run. The file is not held open, and its patterns are read when first used."""
    path = Path(path).absolute()
    with _reading(path) as db:
        settings = {name: json.loads(text) for name, text in db.execute("SELECT * FROM settings")}
        rows = db.execute("SELECT pattern, bucket, noise, time_s, reason FROM readings ORDER BY id")
        ids, *numbers, reasons = list(zip(*rows, strict=True)) or [()] * 5
        (seconds,) = db.execute("SELECT max(end_s) - min(start_s) FROM blocks").fetchone()
        buckets, noise, times_s = (np.array(column, dtype=np.float64) for column in numbers)
        pattern_ids = np.array(ids, dtype=np.int64)
    return Run(path, seconds, settings, buckets, noise, times_s, reasons, pattern_ids)


def stored_readings(path: Path) -> int:
    """How many readings a run has by now, without reading them."""
    with _reading(path) as db:
        return int(db.execute("SELECT max(id) FROM readings").fetchone()[0] or 0)


def read_trace(path: str | PathLike[str]) -> tuple[Array, float]:
    """A run's raw samples as (channels, n), and their rate in hertz, which is 0 for a meter."""
    with _reading(Path(path)) as db:
        described = db.execute("SELECT json FROM settings WHERE name = 'trace'").fetchone()
        chunks = db.execute("SELECT channels, samples FROM trace ORDER BY id").fetchall()
    if not chunks:
        raise InputError(f"{path} holds no raw trace: only runs made by `acquire` do.")
    trace = json.loads(described[0])
    dtype = schema.COUNT_TYPE if trace["step"] else schema.READING_TYPE
    samples = np.hstack([np.frombuffer(blob, dtype).reshape(rows, -1) for rows, blob in chunks])
    return samples * np.float32(trace["step"] or 1), trace["rate_hz"]


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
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
    except (sqlite3.Error, TypeError, ValueError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise InputError(foreign) from error
        raise InputError(
            f"The run file {path} cannot be read ({error}): it may be damaged or only partly "
            "copied, so copy it again from where it was recorded."
        ) from error
