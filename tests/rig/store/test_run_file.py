import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from cgi_rig import as_patterns, import_run, make_patterns, open_run
from cgi_rig.errors import InputError
from cgi_rig.store.records import StoredBlock
from cgi_rig.store.writer import appending, drafted

RNG = np.random.default_rng(0)
STACKS = {
    "walsh": make_patterns("walsh", (4, 8), 20, order="cake-cutting", pairs=True),
    "fourier": make_patterns("fourier", (5, 7), 20),
    "dithered": make_patterns("fourier", (5, 7), 20, dither=True),
    "raster": make_patterns("raster", (5, 7), 20),
    "random": make_patterns("random", (5, 7), 20, pairs=True),
    "speckle": make_patterns("speckle", (5, 7), 20),
    "bytes": as_patterns(RNG.integers(0, 200, (20, 5, 7), dtype=np.uint8)),
    "floats": as_patterns(RNG.normal(size=(20, 5, 7))),
}


def block(positions, reason=None):
    positions = np.array(positions)
    values = positions / 10
    return StoredBlock(positions, values, values, values, (reason,) * len(positions), 1.0, 3.5)


@contextmanager
def new_run(path, patterns):
    with drafted(path, patterns, {}, {}):
        assert not path.exists()
    with appending(path, patterns) as writer:
        yield writer


def journal_mode(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize("name", STACKS)
def test_readings_come_back_with_their_patterns_in_order_of_storage(tmp_path, name):
    path = tmp_path / "é #1?.cgirun"
    with new_run(path, STACKS[name]) as writer:
        writer.append([block([3, 4], "late flip"), block([5, 19])])
        writer.append([block([3, 4])])
    run = open_run(path)
    assert np.allclose(run.patterns, STACKS[name][[3, 4, 5, 19, 3, 4]], atol=1e-4)
    assert list(run.buckets) == [0.3, 0.4, 0.5, 1.9, 0.3, 0.4]
    assert list(run.valid) == [False, False, True, True, True, True]
    assert run.truth is None


def test_a_reader_follows_a_growing_run_that_ends_as_one_plain_file(tmp_path):
    path = tmp_path / "run"
    with new_run(path, STACKS["random"]) as writer:
        assert open_run(path).patterns.shape == (0, 5, 7)
        writer.append([block([0, 1])])
        early = open_run(path)
        writer.append([block([2])])
        assert (len(early.patterns), len(open_run(path)), journal_mode(path)) == (2, 3, "wal")
    assert journal_mode(path) == "delete"
    assert list(tmp_path.iterdir()) == [path]


def test_a_network_share_gets_no_write_ahead_log(tmp_path, monkeypatch):
    share = SimpleNamespace(mountpoint=str(tmp_path), fstype="cifs", opts="rw")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [share])
    with new_run(tmp_path / "run", STACKS["random"]) as writer:
        writer.append([block([0])])
        assert journal_mode(tmp_path / "run") == "delete"


def test_other_files_are_refused_by_name(tmp_path):
    path = import_run(tmp_path / "run", STACKS["floats"], np.arange(20)).path
    whole = path.read_bytes()
    for content, message in [
        (b"1 2 3\n" * 200, "not a cgi-rig run file"),
        (b"", "not a cgi-rig run file"),
        (whole[:5000], "damaged"),
        (whole[:60] + (9).to_bytes(4) + whole[64:], "update cgi-rig"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            open_run(path)
    with pytest.raises(InputError, match="no run file"):
        open_run(tmp_path / "absent")
    assert list(tmp_path.iterdir()) == [path]
