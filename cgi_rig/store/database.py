"""Looking into a run file, of any format, without changing it."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cgi_rig.errors import InputError
from cgi_rig.store import migration, schema
from cgi_rig.store.header import Header, header_from

BUSY_S = 30.0


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of a run file, with the tables of today's format."""
    if not path.is_file():
        raise InputError(f"There is no run file at {path}: check the path.")
    foreign = f"{path} is not a cgi-rig run file: make one from it with `cgi-rig import`."
    try:
        with closing(_connect(path)) as db:
            db.execute("PRAGMA temp_store = MEMORY")
            db.execute("BEGIN")
            if db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                raise InputError(foreign)
            if (found := format_of(db)) > schema.FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {found}, and this cgi-rig reads up to format "
                    f"{schema.FORMAT_VERSION}: update cgi-rig."
                )
            if found == 1:
                migration.view_as_format_2(db)
            db.execute("PRAGMA query_only = ON")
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


def _connect(path: Path) -> sqlite3.Connection:
    """Read-write where allowed, so that SQLite can tidy up after a writer that was killed.

    A killed run's log needs an index. If none is there or can be made, nobody can be writing
    either, and the index is kept in memory.
    """
    real = path.resolve()
    if os.access(real.parent, os.W_OK) or Path(f"{real}-shm").exists() or not _has_log(real):
        return sqlite3.connect(schema.uri(path, "mode=rw"), uri=True, timeout=BUSY_S)
    if not Path(f"{real}-wal").exists():
        return sqlite3.connect(schema.uri(path, "immutable=1"), uri=True)
    without_locks = "win32-none" if os.name == "nt" else "unix-none"
    db = sqlite3.connect(schema.uri(path, f"mode=ro&vfs={without_locks}"), uri=True)
    db.execute("PRAGMA locking_mode = EXCLUSIVE")
    return db


def _has_log(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(19)[18:] == b"\2"


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def read_header(db: sqlite3.Connection) -> Header:
    settings = {name: json.loads(text) for name, text in db.execute("SELECT * FROM settings")}
    if format_of(db) == 1:
        settings = migration.upgraded_settings(settings, db)
    return header_from(settings)


def count_readings(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT max(id) FROM readings").fetchone()[0] or 0)


def stored_readings(path: Path) -> int:
    """How many readings a run has by now, without reading them."""
    with reading(path) as db:
        return count_readings(db)
