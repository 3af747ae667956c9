"""Files that version 0.1.0 wrote. `as-read.npz` has what that version read from each run."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import cgi_rig
from cgi_rig.store import writer

OLD = Path(__file__).with_name("format-1")
RUNS = {"finished": True, "imported": True, "unfinished": False, "adaptive": False}
COLUMNS = "patterns", "buckets", "valid", "noise", "times_s"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(OLD, tmp_path / "old")


def assert_begins_as_it_did(run, name):
    with np.load(OLD / "as-read.npz") as then:
        for column in COLUMNS:
            expected = then[f"{name}.{column}"]
            found = np.asarray(getattr(run, column))[: len(expected)]
            assert np.array_equal(found, expected, equal_nan=True), column


def layout(path):
    with closing(sqlite3.connect(path)) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_schema")]
        return {name: db.execute(f"PRAGMA table_info({name})").fetchall() for name in tables}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_whole_and_is_left_as_it_was(name, old):
    run = cgi_rig.open_run(path := old / f"{name}.cgirun")
    assert_begins_as_it_did(run, name)
    summary = run.summary()
    assert (summary["format_version"], run.finished) == (1, RUNS[name])
    assert summary["pairs"] or name not in ("finished", "imported")
    assert summary["uuid"] == cgi_rig.open_run(OLD / path.name).summary()["uuid"]
    assert cgi_rig.doctor(run).vitals.has_signal
    assert np.isfinite(cgi_rig.reconstruct(run).image).all()
    assert path.read_bytes() == (OLD / path.name).read_bytes()


def assert_has_the_readings_of(again, run):
    """Format 1 showed some patterns again without storing that reading. They are readings too."""
    same = np.abs(again.times_s - run.times_s[run.valid, None]).argmin(axis=1)
    assert again.valid[same].mean() > 0.97
    assert np.array_equal(again.pattern_ids[same], run.pattern_ids[run.valid])
    assert np.all(np.abs(again.buckets[same] - run.buckets[run.valid]) < 2 * run.noise[run.valid])


@pytest.mark.parametrize("name", ["finished", "unfinished", "adaptive"])
def test_its_trace_gives_its_buckets_again(name, old):
    run = cgi_rig.open_run(old / f"{name}.cgirun")
    again = cgi_rig.rederive(run, old / "again")
    assert_has_the_readings_of(again, run)
    assert np.array_equal(*(cgi_rig.read_trace(each.path)[0] for each in (run, again)))


@pytest.mark.parametrize("name", ["unfinished", "adaptive"])
def test_resuming_upgrades_it(name, old):
    before = cgi_rig.open_run(path := old / f"{name}.cgirun")
    run = cgi_rig.resume(path)
    assert (run.summary()["format_version"], run.valid.sum()) == (2, 400)
    assert_begins_as_it_did(run, name)
    assert_begins_as_it_did(before, name)
    expected = np.tensordot(run.patterns[run.valid], run.truth, 2)
    assert np.corrcoef(expected, run.buckets[run.valid])[0, 1] > 0.99
    again = cgi_rig.rederive(run, old / "again")
    assert_has_the_readings_of(again, run)
    assert layout(path) == layout(again.path)


def test_an_upgrade_that_fails_halfway_changes_nothing(old, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.setattr(writer.RunWriter, "_set", fail)
    with pytest.raises(cgi_rig.CgiRigError, match="Cannot write"):
        cgi_rig.resume(path := old / "unfinished.cgirun")
    assert layout(path) == layout(OLD / path.name)
    assert cgi_rig.open_run(path).settings == cgi_rig.open_run(OLD / path.name).settings


@pytest.mark.parametrize("suffix", ["npz", "mat", "h5", "csv"])
def test_an_export_imports(suffix, tmp_path):
    run = cgi_rig.restore(OLD / f"finished.{suffix}", tmp_path / "run")
    assert_begins_as_it_did(run, "finished")
    assert (run.summary()["pairs"], run.summary()["unit"]) == (True, "V")


def test_a_calibration_still_fits_its_rig_and_no_other():
    assert cgi_rig.load_rig(OLD / "rig.toml").calibration.values["lag_ms"] == pytest.approx(
        35, abs=1
    )
    with pytest.raises(cgi_rig.CgiRigError, match="gain_db = 30"):
        cgi_rig.load_rig(OLD / "rig.toml", settings={"detector.gain_db": 40})


READ_AS_A_GUEST = """
import json, os, sys
from cgi_rig import open_run, read_trace
open_run(sys.argv[1]).summary()  # all is imported while that is still allowed
if hasattr(os, "getuid") and os.getuid() == 0:  # whom no permission would stop
    os.setuid(65534)
runs = [open_run(path) for path in sys.argv[2:]]
seen = [[len(r), len(r.patterns[:]), r.truth.size, read_trace(r.path)[1].size] for r in runs]
print(json.dumps(seen))
"""


def test_runs_open_from_read_only_media_however_they_ended():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(OLD / "unfinished.cgirun", folder / "closed")
        shutil.copy(OLD / "unfinished.cgirun", folder / "killed")
        with closing(sqlite3.connect(folder / "killed", autocommit=True)) as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("INSERT INTO readings VALUES (NULL, 1, 0, 0.5, NULL, NULL, NULL)")
            for copy, suffixes in (("with log", ["-wal"]), ("with index", ["-wal", "-shm"])):
                for suffix in ["", *suffixes]:
                    shutil.copy(folder / f"killed{suffix}", folder / f"{copy}{suffix}")
        for path in folder.iterdir():
            path.chmod(0o444)
        folder.chmod(0o555)
        paths = [folder / copy for copy in ("closed", "killed", "with log", "with index")]
        command = [sys.executable, "-c", READ_AS_A_GUEST, OLD / "unfinished.cgirun", *paths]
        try:
            closed, *killed = json.loads(subprocess.check_output(command))
        finally:
            folder.chmod(0o755)
    assert closed[0] == 192
    assert killed == [[193, 193, *closed[2:]]] * 3
