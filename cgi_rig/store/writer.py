"""Writing a run file, one transaction a block."""

import io
import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from cgi_rig.errors import CgiRigError, InputError
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.given import pack
from cgi_rig.patterns.source import Array, Basis
from cgi_rig.store import schema
from cgi_rig.store.records import StoredBlock, StoredPassage

_NETWORK_FILE_SYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "afp",
    "webdav",
    "9p",
    "fuse.sshfs",
    "ceph",
    "lustre",
)
_BUSY_S = 30.0
_CLOSING_S = 5.0


def refuse_existing(path: str | PathLike[str]) -> None:
    if Path(path).exists():
        raise InputError(
            f"{path} already exists, and a run is never overwritten: use another name."
        )


def on_network_share(path: Path) -> bool:
    path = path.resolve()
    if path.drive.startswith("\\\\"):
        return True
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    mount = max(mounts, key=lambda m: len(m.mountpoint), default=None)
    return mount is not None and (
        mount.fstype.lower().startswith(_NETWORK_FILE_SYSTEMS) or "remote" in mount.opts.split(",")
    )


class RunWriter:
    """A new run file, for use in `with`. If it fails before any reading, the file is removed."""

    def __init__(
        self,
        path: str | PathLike[str],
        patterns: Patterns,
        settings: Mapping[str, Any],
    ) -> None:
        self._path, self._patterns = Path(path), patterns
        self._encoding = _encoding(patterns)
        self._stored = np.zeros(len(patterns), dtype=bool)
        self._step: float | None = None
        self._readings = 0
        refuse_existing(path)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(exist_ok=False)
        except OSError as error:
            raise InputError(
                f"Cannot create {path} ({error.strerror}): choose a folder that you can write to."
            ) from error
        self._db = sqlite3.connect(self._path, timeout=_BUSY_S, check_same_thread=False)
        try:
            self._create(settings)
        except BaseException:
            self._close(keep=False)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._close(keep=kind is None or self._readings > 0)

    def store_array(self, name: str, values: Array) -> None:
        np.save(buffer := io.BytesIO(), values, allow_pickle=False)
        with self._transaction():
            self._db.execute("INSERT INTO arrays VALUES (?, ?)", (name, buffer.getvalue()))

    def describe_trace(self, stream: Mapping[str, Any]) -> None:
        """A card's samples are kept as 16-bit steps of its `limit`, and a meter's as they come."""
        limit = stream["limit"] if stream["rate_hz"] else None
        self._step = limit / -np.iinfo(schema.COUNT_TYPE).min if limit else None
        with self._transaction():
            self._set({"trace": {**stream, "limit": limit, "step": self._step}})

    def append(
        self,
        blocks: Sequence[StoredBlock],
        passages: Sequence[StoredPassage] = (),
        trace: Sequence[tuple[Array, float]] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """Commit readings, with the frames and the (samples, host time) chunks since last time."""
        with self._transaction():
            self._set(settings or {})
            for block in blocks:
                self._insert(block)
            self._db.executemany(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?)",
                [
                    (
                        p.frames.astype("<i8").tobytes(),
                        p.flips_s.astype("<f8").tobytes(),
                        p.rechecks,
                    )
                    for p in passages
                ],
            )
            self._db.executemany(
                "INSERT INTO trace VALUES (NULL, ?, ?, ?)",
                [(host_s, len(samples), self._compact(samples)) for samples, host_s in trace],
            )
        for block in blocks:
            self._stored[block.patterns] = True
            self._readings += len(block.patterns)

    def _create(self, settings: Mapping[str, Any]) -> None:
        patterns = self._patterns
        # WAL lets readers follow along, but needs memory shared between them and the writer.
        journal = "DELETE" if on_network_share(self._path) else "WAL"
        with self._transaction():
            self._db.executescript(
                f"PRAGMA journal_mode = {journal}; PRAGMA synchronous = FULL; BEGIN;"
                f"PRAGMA application_id = {schema.APPLICATION_ID};"
                f"PRAGMA user_version = {schema.FORMAT_VERSION}; {schema.TABLES}"
            )
            self._set(settings)
            self._set(
                {
                    "created": datetime.now(UTC).isoformat(timespec="seconds"),
                    "version": version("cgi-rig"),
                    "patterns": {
                        "family": patterns.family,
                        "encoding": self._encoding,
                        "shape": patterns.image_shape,
                        "off": patterns.off,
                        "on": patterns.on,
                        "wanted": len(patterns),
                    },
                }
            )

    def _set(self, settings: Mapping[str, Any]) -> None:
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        self._db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    def _insert(self, block: StoredBlock) -> None:
        cursor = self._db.execute(
            "INSERT INTO blocks VALUES (NULL, ?, ?)", (block.start_s, block.end_s)
        )
        if isinstance(self._patterns.source, Basis):
            numbers = self._patterns.rows[block.patterns]
        else:
            numbers = block.patterns
            new = numbers[~self._stored[numbers]]
            self._db.executemany("INSERT OR IGNORE INTO patterns VALUES (?, ?)", self._encode(new))
        columns = (numbers, block.buckets, block.noise, block.times_s)
        self._db.executemany(
            f"INSERT INTO readings VALUES (NULL, {cursor.lastrowid}, ?, ?, ?, ?, ?)",
            zip(*(column.tolist() for column in columns), block.reasons, strict=True),
        )

    def _encode(self, positions: Array) -> Iterator[tuple[int, bytes]]:
        dtype, white = schema.PIXEL_TYPES[self._encoding]
        for where, chunk in self._patterns.select(positions).chunks():
            if self._encoding == "bits":
                rows = pack(chunk)
            else:
                rows = (np.rint(white * chunk) if dtype.kind == "u" else chunk).astype(dtype)
            yield from zip(positions[where].tolist(), (row.tobytes() for row in rows), strict=True)

    def _compact(self, samples: Array) -> bytes:
        if self._step is None:
            return samples.astype(schema.READING_TYPE).tobytes()
        limits = np.iinfo(schema.COUNT_TYPE)
        counts = np.clip(np.rint(samples / self._step), limits.min, limits.max)
        return bytes(counts.astype(schema.COUNT_TYPE).tobytes())

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            raise CgiRigError(
                f"Cannot write to {self._path} ({error}): check that its disk is there and has "
                f"room. The {self._readings} readings stored before this are safe."
            ) from error

    def _close(self, *, keep: bool) -> None:
        """Fold the log into the file, which must wait for any reader to look away."""
        deadline = time.monotonic() + _CLOSING_S
        while time.monotonic() < deadline:
            with suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = DELETE")
                break
            time.sleep(0.01)
        self._db.close()
        if not keep:
            self._path.unlink(missing_ok=True)


def _encoding(patterns: Patterns) -> str:
    if isinstance(patterns.source, Basis):
        return patterns.source.name
    if patterns.source.binary:
        return "bits"
    return "u8" if getattr(patterns.source, "eight_bit", False) else "f32"
