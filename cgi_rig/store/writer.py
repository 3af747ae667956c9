"""Writing a run file, one transaction a block."""

import io
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import psutil

from cgi_rig.errors import CgiRigError, InputError
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.source import Array
from cgi_rig.store import migration, schema, stacks
from cgi_rig.store.access import sole_writer
from cgi_rig.store.database import BUSY_S, format_of, read_header
from cgi_rig.store.header import Header, to_json
from cgi_rig.store.records import StoredBlock, StoredChunk, StoredSection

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
_CLOSING_S = 5.0


def refuse_existing(path: str | PathLike[str]) -> None:
    if Path(path).exists():
        raise InputError(
            f"{path} already exists, and a run is never overwritten: use another name, or go on "
            "with it by `cgi-rig resume`."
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


@contextmanager
def claimed(path: Path, *, new: bool) -> Iterator[None]:
    """The right to write a run, which every writer must hold."""
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(sole_writer(path))
        except OSError as error:
            raise InputError(
                f"Cannot create or write {path} ({error.strerror}): use a folder that you can "
                "write to."
            ) from error
        if new:
            refuse_existing(path)
        yield


def new_header(patterns: Patterns, **fields: Any) -> Header:
    """That of a run which begins now, with these further fields."""
    fields |= {
        "uuid": str(uuid.uuid4()),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": version("cgi-rig"),
        "patterns": stacks.describe(patterns),
    }
    return Header(**fields)


@contextmanager
def drafted(
    path: Path, patterns: Patterns, header: Header, arrays: Mapping[str, Array | None]
) -> Iterator[RunWriter]:
    """A new run. It gets its name only on leaving, so a crash cannot leave half of one."""
    draft = Path(f"{path}-draft")
    # SQLite would apply a log that a deleted run of this name left behind.
    for suffix in ("draft", "draft-journal", "wal", "shm", "journal"):
        Path(f"{path}-{suffix}").unlink(missing_ok=True)
    try:
        with closing(_connect(draft)) as db:
            writer = RunWriter(db, path, patterns, header)
            writer.create(arrays)
            yield writer
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def appending(path: Path, patterns: Patterns) -> Iterator[RunWriter]:
    """A run that exists, in today's format, with a log that lets readers follow along."""
    with closing(_connect(path)) as db:
        writer = RunWriter(db, path, patterns, read_header(db))
        if format_of(db) == 1:
            writer.upgrade()
        # WAL needs memory shared between the writer and the readers.
        with writer.transaction():
            db.execute(f"PRAGMA journal_mode = {'DELETE' if on_network_share(path) else 'WAL'}")
        try:
            yield writer
        finally:
            # This must wait for any reader to look away. On a full disk the log stays, and is read.
            _when_unread(lambda: db.execute("PRAGMA journal_mode = DELETE"))


def discard(path: Path) -> None:
    """Remove a run. Windows refuses that for as long as a reader has it open."""
    _when_unread(path.unlink)


def _connect(path: Path) -> sqlite3.Connection:
    try:
        return sqlite3.connect(path, timeout=BUSY_S, check_same_thread=False)
    except sqlite3.Error as error:
        raise InputError(f"Cannot open {path} to write ({error}): check the name.") from error


def _when_unread(attempt: Callable[[], object]) -> None:
    deadline = time.monotonic() + _CLOSING_S
    while time.monotonic() < deadline:
        try:
            attempt()
        except PermissionError:
            pass
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                return
        else:
            return
        time.sleep(0.01)


class RunWriter:
    """`header` is the one that the file has."""

    def __init__(
        self, db: sqlite3.Connection, path: Path, patterns: Patterns, header: Header
    ) -> None:
        self._db, self._path, self._patterns, self.header = db, path, patterns, header
        with suppress(sqlite3.Error):  # the first transaction says what is wrong
            db.execute("PRAGMA synchronous = FULL")

    def create(self, arrays: Mapping[str, Array | None]) -> None:
        rows = self._patterns.rows
        in_order = np.array_equal(rows, np.arange(len(rows)))
        with self.transaction():
            self._db.executescript(
                f"BEGIN; PRAGMA application_id = {schema.APPLICATION_ID};"
                f"PRAGMA user_version = {schema.FORMAT_VERSION}; {schema.TABLES}"
            )
            self._set(self.header.as_settings())
            for name, values in {**arrays, "order": None if in_order else rows}.items():
                if values is not None:
                    np.save(buffer := io.BytesIO(), values, allow_pickle=False)
                    self._db.execute("INSERT INTO arrays VALUES (?, ?)", (name, buffer.getvalue()))
            if not self.header.patterns.recipe:
                self._store_patterns(np.unique(rows))

    def upgrade(self) -> None:
        with self.transaction():
            self._db.execute("BEGIN IMMEDIATE")
            migration.upgrade_tables(self._db)
            self._set(self.header.as_settings())

    def append(
        self,
        blocks: Sequence[StoredBlock] = (),
        sections: Sequence[StoredSection] = (),
        trace: Sequence[StoredChunk] = (),
        **fields: Any,
    ) -> None:
        """Commit readings, the frames and samples since last time, and fields of the header."""
        header = msgspec.structs.replace(self.header, **fields)
        with self.transaction():
            self._set(fields)
            for block in blocks:
                self._insert(block)
            for section in sections:
                frames, flips_s = section.frames.astype("<i8"), section.flips_s.astype("<f8")
                self._db.execute(
                    "INSERT INTO sections VALUES (NULL, ?, ?, ?, ?, ?)",
                    (
                        section.segment,
                        section.kind,
                        frames.tobytes(),
                        flips_s.tobytes(),
                        section.hold,
                    ),
                )
            self._db.executemany(
                "INSERT INTO trace VALUES (NULL, ?, ?, ?, ?, ?)",
                [
                    (c.segment, c.start_s, c.host_s, len(c.samples), c.samples.tobytes())
                    for c in trace
                ],
            )
        self.header = header

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            raise CgiRigError(
                f"Cannot write to {self._path} ({error}): check that its disk is there, can be "
                "written to and has room."
            ) from error

    def _set(self, fields: Mapping[str, Any]) -> None:
        rows = [(name, to_json(value)) for name, value in fields.items()]
        self._db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    def _insert(self, block: StoredBlock) -> None:
        cursor = self._db.execute(
            "INSERT INTO blocks VALUES (NULL, ?, ?)", (block.start_s, block.end_s)
        )
        rows, buckets, noise = self._patterns.rows[block.patterns], block.buckets, block.noise
        if self.header.patterns.recipe:
            self._store_patterns(rows)
        channels: list[bytes | None] = [None] * len(rows)
        if len(self.header.channels) > 1:
            both = np.hstack([buckets, noise]).astype(schema.CHANNEL_TYPE)
            channels = [row.tobytes() for row in both]
            buckets, noise = buckets.sum(axis=1), np.linalg.norm(noise, axis=1)
        columns = (column.tolist() for column in (rows, buckets, noise, block.times_s))
        self._db.executemany(
            f"INSERT INTO readings VALUES (NULL, {cursor.lastrowid}, ?, ?, ?, ?, ?, ?)",
            zip(*columns, block.reasons, channels, strict=True),
        )

    def _store_patterns(self, rows: Array) -> None:
        if (encoding := self.header.patterns.encoding) in schema.PIXEL_TYPES:
            pixels = stacks.encode(self._patterns.source, rows, encoding)
            self._db.executemany("INSERT OR IGNORE INTO patterns VALUES (?, ?)", pixels)
