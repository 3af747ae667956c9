"""The layout of a run file. `docs/files.md` describes it."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

APPLICATION_ID = int.from_bytes(b"cgiR")
FORMAT_VERSION = 2

TABLES = """
CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE arrays (name TEXT PRIMARY KEY, npy BLOB NOT NULL);
CREATE TABLE patterns (id INTEGER PRIMARY KEY, pixels BLOB NOT NULL);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, start_s REAL, end_s REAL);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, block INTEGER NOT NULL, pattern INTEGER NOT NULL,
    bucket REAL NOT NULL, noise REAL, time_s REAL, reason TEXT, channels BLOB
);
CREATE TABLE sections (
    id INTEGER PRIMARY KEY, segment INTEGER NOT NULL, kind TEXT NOT NULL,
    frames BLOB NOT NULL, flips_s BLOB NOT NULL, hold INTEGER NOT NULL DEFAULT 1
);
CREATE TABLE trace (
    id INTEGER PRIMARY KEY, segment INTEGER NOT NULL, start_s REAL NOT NULL, host_s REAL NOT NULL,
    channels INTEGER NOT NULL, samples BLOB NOT NULL
);
CREATE INDEX trace_by_time ON trace (start_s);
"""

# How patterns that are not a basis are kept, and the value that stands for "on".
PIXEL_TYPES: dict[str, tuple[np.dtype[Any], int]] = {
    "bits": (np.dtype("u1"), 1),
    "u8": (np.dtype("u1"), 255),
    "f32": (np.dtype("<f4"), 1),
}
CHANNEL_TYPE = np.dtype("<f8")


def uri(path: Path, options: str) -> str:
    """SQLite's name for a file. Unlike `Path.as_uri`, it also holds for a network path."""
    absolute = path.absolute().as_posix()
    return f"file://{'' if absolute.startswith('/') else '/'}{quote(absolute, '/:')}?{options}"
