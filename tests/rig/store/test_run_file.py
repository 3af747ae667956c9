import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cgi_rig
from cgi_rig import as_patterns, import_run, make_patterns, open_run, reconstruct
from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.raster import Raster
from cgi_rig.store import access
from cgi_rig.store.records import StoredBlock
from cgi_rig.store.writer import appending, drafted, new_header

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
def new_run(path, patterns, **fields):
    with drafted(path, patterns, new_header(patterns, **fields), {}):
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


def test_an_open_run_never_gives_the_patterns_of_one_that_replaced_it(tmp_path):
    first = import_run(tmp_path / "run", STACKS["floats"], np.arange(20))
    import_run(tmp_path / "other", STACKS["floats"][::-1], np.arange(20)).path.replace(first.path)
    for look in (lambda: first.patterns, lambda: first.truth, first.blocks):
        with pytest.raises(InputError, match="replaced by another run"):
            look()
    assert np.allclose(first.caught_up().patterns, STACKS["floats"][::-1], atol=1e-6)


@pytest.mark.parametrize("name", ["mine", "raster"])
def test_a_basis_of_ones_own_is_stored_pixel_by_pixel(name, tmp_path):
    class Backwards(Raster):
        def render(self, rows):
            return super().render(rows)[:, ::-1]

        def analyse(self, image):
            return super().analyse(image[::-1])

        def synthesise(self, weights):
            return super().synthesise(weights)[::-1]

    Backwards.name = name
    patterns = Patterns(Backwards((4, 5)), np.arange(20), family=name)
    assert np.array_equal(import_run(tmp_path / "run", patterns, np.arange(20)).patterns, patterns)


@given(lots=st.lists(st.lists(st.integers(0, 19), min_size=1, max_size=9), min_size=1, max_size=6))
def test_catching_up_gives_what_opening_would_and_reads_nothing_twice(tmp_path_factory, lots):
    path = tmp_path_factory.mktemp("growing") / "run"
    with new_run(path, STACKS["random"]) as writer:
        run = open_run(path)
        for lot in lots:
            writer.append([block(lot, "spike" if len(lot) % 2 else None)])
            run, fresh = run.caught_up(), open_run(path)
            for name in ("buckets", "noise", "times_s", "valid", "patterns"):
                assert np.array_equal(getattr(run, name), getattr(fresh, name))
            assert run.reasons == fresh.reasons
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE readings SET bucket = 99")
        db.execute("DELETE FROM patterns")
    assert np.array_equal(run.caught_up().buckets, run.buckets)
    assert np.array_equal(run.caught_up().patterns, run.patterns)


def test_channels_are_stored_and_solved(tmp_path):
    patterns, scene = make_patterns("walsh", 4), RNG.random((4, 4, 3))
    buckets = np.tensordot(patterns, scene, 2)
    with new_run(tmp_path / "run", patterns, channels=("red", "green", "blue")) as writer:
        writer.append(
            [StoredBlock(np.arange(16), buckets, buckets / 99, np.ones(16), (None,) * 16)]
        )
    run = open_run(tmp_path / "run")
    assert np.array_equal([run.buckets, run.noise], [buckets, buckets / 99])
    assert np.allclose(reconstruct(run, solver="pinv").image, scene)


def test_the_lock_file_goes_while_it_is_still_locked(tmp_path, monkeypatch):
    """Afterwards it may be the next writer's, who could then be joined by a third."""
    unlink, locked = Path.unlink, []

    def watched(path, **options):
        if path.name == "run-lock":
            locked.append(access.is_recording(tmp_path / "run"))
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", watched)
    with access.sole_writer(tmp_path / "run"):
        pass
    assert all(locked)
    assert not list(tmp_path.iterdir())


def test_an_empty_run_is_removed_once_its_reader_lets_go(tmp_path, monkeypatch):
    unlink, refusals = Path.unlink, [PermissionError("in use")] * 3

    def as_on_windows(path, **options):
        if path.name == "run" and refusals:
            raise refusals.pop()
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    with pytest.raises(cgi_rig.CgiRigError, match="No light"):
        cgi_rig.acquire(tmp_path / "run", cgi_rig.simulated_rig(light_v=0), STACKS["random"])
    assert not list(tmp_path.iterdir())
