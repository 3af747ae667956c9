"""Format 1. It is read as it lies, through views, and upgraded only when it is to be written to."""

import json
import sqlite3
import uuid
from typing import Any

_VIEWS = (
    "CREATE TEMP VIEW trace AS SELECT id, sitting AS segment, start_s, host_s, channels, samples "
    "FROM main.trace",
    "CREATE TEMP VIEW sections AS SELECT id, sitting AS segment, "
    "replace(kind, 'preamble', 'lead-in') AS kind, frames, flips_s, 1 AS hold FROM passages",
)
_UPGRADE = (
    "ALTER TABLE trace RENAME COLUMN sitting TO segment",
    "ALTER TABLE passages RENAME COLUMN sitting TO segment",
    "ALTER TABLE passages RENAME TO sections",
    "ALTER TABLE sections DROP COLUMN stride",
    "ALTER TABLE sections DROP COLUMN rechecks",
    "ALTER TABLE sections ADD COLUMN hold INTEGER NOT NULL DEFAULT 1",
    "UPDATE sections SET kind = 'lead-in' WHERE kind = 'preamble'",
    "ALTER TABLE readings ADD COLUMN channels BLOB",
    "DELETE FROM settings",
    "PRAGMA user_version = 2",
)
_NPY_HEADER_BYTES = 128


def view_as_format_2(db: sqlite3.Connection) -> None:
    for statement in _VIEWS:
        db.execute(statement)


def upgrade_tables(db: sqlite3.Connection) -> None:
    """Inside a transaction, in which the header must then be written anew."""
    for statement in _UPGRADE:
        db.execute(statement)


def upgraded_settings(old: dict[str, Any], db: sqlite3.Connection | None = None) -> dict[str, Any]:
    """Those of a run file, or without `db` of an export."""
    new, patterns = dict(old), old["patterns"]
    segments = new.pop("sittings", None)
    new["segments"] = [
        part | {"stream": _stream(part["stream"]), "trusting": True} for part in segments or ()
    ]
    new["stop_rule"] = new.pop("course", {})
    new["finished"] = old.get("finished", segments is None)
    new["trace"] = _stream(old["trace"]) if "trace" in old else None
    paired = patterns["off"] == -patterns["on"]
    identity: list[object] = [old["created"], patterns]
    if db:
        # Imported patterns of ±1 were pairs only if there were two values for each.
        imported = db.execute("SELECT length(npy) FROM arrays WHERE name = 'imported'").fetchone()
        paired &= not imported or (imported[0] - _NPY_HEADER_BYTES) // 8 >= 2 * patterns["wanted"]
        identity += db.execute("SELECT pattern, bucket FROM readings WHERE id <= 64 AND block = 1")
        identity += db.execute("SELECT hex(substr(pixels, 1, 64)) FROM patterns WHERE id < 8")
    new["patterns"] = patterns | {"paired": paired}
    # From what it began with, so that it is the same at every opening.
    new["uuid"] = str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(identity)))
    return new


def _stream(old: dict[str, Any]) -> dict[str, Any]:
    if old["rate_hz"]:
        return old | {"kind": "card", "step": old["limit"] / 2**15}
    return old | {"kind": "meter"}
