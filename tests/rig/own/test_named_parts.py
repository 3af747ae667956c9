"""Solvers, patterns and devices by `module:name` or entry point, through the commands."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.linalg import lsqr

import cgi_rig
from cgi_rig import plugins
from cgi_rig.errors import PartError
from tests.cases import built_in, measure
from tests.own_bench import SCENE, assert_right

LAB = """
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import lsqr

from tests.own_bench import VirtualBench

Path("imported").touch()

def Ridge(operator, buckets, Damp=0.0):
    return lsqr(operator, buckets, damp=Damp)[0]

def choosy(operator, buckets):
    assert len(buckets) > 200, "too few"
    return Ridge(operator, buckets)

def broken(operator, buckets):
    return 1 / 0

def turned(operator, buckets):
    return np.zeros(operator.image_shape[::-1])

def sparse(shape, count, seed, share=0.3):
    return np.random.default_rng(seed).random((count, *shape)) < share

def short(shape, count, seed):
    return sparse(shape, count - 1, seed)

@contextmanager
def bench(Lot, Mode=None):
    Path("opened").write_text(f"{Lot} {Mode}")
    try:
        yield VirtualBench(Lot)
    finally:
        Path("closed").touch()
"""
OWN_RIG = (
    '[projector]\nKind = "lab:bench"\nMode = "Fast"\n[detector]\nkind = "lab:bench"\nLot = 300'
)


@pytest.fixture(autouse=True)
def _lab(cli, forgetting_modules, monkeypatch):
    Path("lab.py").write_text(LAB)
    Path("own.toml").write_text(OWN_RIG)
    Path("faulty.py").write_text("import a_missing_library")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)
    plugins.registered.cache_clear()
    yield
    plugins.registered.cache_clear()


def test_all_four_make_a_run_whose_file_imports_none_of_them(cli):
    own = "--rig own.toml --patterns lab:sparse --solver lab:Ridge"
    said = cli(f"acquire a.cgirun {own} --size 8 --count 150 --seed 4 --out live.npy").stdout
    assert "Quality: 1.00" in said
    assert (Path("opened").read_text(), Path("closed").exists()) == ("300 Fast", True)
    run = cgi_rig.open_run("a.cgirun")
    assert np.array_equal(run.patterns[:64], np.random.default_rng(4).random((64, 8, 8)) < 0.3)
    assert np.allclose(np.load("live.npy"), 2 * SCENE / SCENE.sum(), atol=1e-3)

    with closing(sqlite3.connect("a.cgirun")) as db, db:
        db.execute("DELETE FROM readings WHERE id > 100")
        db.execute("UPDATE settings SET json = 'false' WHERE name = 'finished'")
    Path("imported").unlink()
    lines = [
        *("info a.cgirun", "doctor a.cgirun", "reconstruct a.cgirun --out a.png"),
        *("export a.cgirun a.npz", "import a.npz b.cgirun", "rederive a.cgirun c.cgirun"),
        "resume a.cgirun --solver none",
    ]
    script = "import sys, cgi_rig.cli as c\nfor line in sys.argv[1:]:\n"
    script += "    print('status', c.app(line.split(), standalone_mode=False))"
    done = subprocess.run([sys.executable, "-c", script, *lines], capture_output=True, text=True)
    assert re.findall(r"status (\w+)", done.stdout) == ["None"] * 6 + ["1"], done.stderr
    assert "lab:bench" in done.stderr
    assert not Path("imported").exists()
    assert (
        "keeps the" in cli("resume a.cgirun --rig own.toml --set sync.strict=true", code=1).stderr
    )
    said = cli("resume a.cgirun --rig own.toml --set detector.Lot=200 --solver none").stderr
    assert "goes on with" in said
    assert_right(cgi_rig.open_run("a.cgirun"), 150)


def test_a_calibration_holds_for_the_arguments_that_it_was_made_with(cli):
    assert json.loads(cli("calibrate --rig own.toml --json").stdout)["lag_ms"] == pytest.approx(
        33.3, abs=0.5
    )
    cli("acquire a.cgirun --rig own.toml --size 4 --solver none")
    assert cgi_rig.open_run("a.cgirun").summary()["calibrated"]
    assert (
        "calibrate" in cli("acquire b.cgirun --rig own.toml --set detector.lot=100", code=1).stderr
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--solver absent:ridge", "no module absent"),
        ("--solver lab:ridge", "has no function or class ridge"),
        ("--solver lab:sparse", r"cannot be called with \(operator, buckets\)"),
        ("--solver faulty:f", r"could not be imported at line 1 of .*faulty.py.*a_missing_library"),
        ("--patterns lab:short", r"lab:short gave an array of shape \(4095, 64, 64\)"),
        ("--rig own.toml --set detector.baud=9600", "unexpected keyword argument 'baud'"),
        ("--rig own.toml --set detector.lot=many", "lab:bench failed at line"),
    ],
)
def test_a_part_that_cannot_serve_is_named_before_any_run(cli, line, message):
    assert re.search(message, cli(f"acquire a.cgirun --headless {line}", code=1).stderr)
    assert not list(Path().glob("a.cgirun*"))


@pytest.mark.parametrize(
    ("solver", "message"),
    [("broken", "line 20 .*ZeroDivisionError"), ("turned", r"shape \(8, 4\)")],
)
def test_a_solver_that_fails_during_a_run_costs_no_reading(cli, solver, message):
    said = cli(f"acquire a.cgirun --size 4x8 --count 200 --solver lab:{solver}", code=1).stderr
    assert re.search(f"lab:{solver} .*{message}", said)
    assert cgi_rig.open_run("a.cgirun").valid.sum() == 200


def test_a_solver_that_needs_many_readings_still_gives_the_last_image(caplog):
    rig, patterns = cgi_rig.simulated_rig(realtime=True), cgi_rig.make_patterns("random", 8, 330)
    *_, last = cgi_rig.images("a.cgirun", rig, patterns, "lab:choosy")
    assert last.verdict.has_image
    assert caplog.text.count("too few") == 1


def test_an_installed_package_offers_short_names(cli, monkeypatch):
    (package := Path("site/lab-1.0.dist-info")).mkdir(parents=True)
    (package / "METADATA").write_text("Name: lab\nVersion: 1.0")
    groups = {"solvers": "ridge = lab:Ridge", "patterns": "dots = lab:sparse"}
    groups |= {"projectors": "table = lab:bench", "detectors": "table = lab:bench"}
    (package / "entry_points.txt").write_text(
        "".join(f"[cgi_rig.{k}]\n{v}\n" for k, v in groups.items())
    )
    monkeypatch.syspath_prepend(Path("site").absolute())
    Path("own.toml").write_text(OWN_RIG.replace("lab:bench", "Table"))
    cli("acquire a.cgirun --rig own.toml --patterns dots --size 8 --solver Ridge --out a.npy")
    assert_right(cgi_rig.open_run("a.cgirun"), 64)
    assert "did you mean 'ridge'" in cli("acquire b.cgirun --solver rigde", code=1).stderr


def test_a_sweep_does_its_jobs_again_when_the_code_has_changed(cli):
    plan = 'scenes = "letter"\nsize = 8\ncounts = 80\nplots = []\n'
    plan += 'patterns = { name = "lab:sparse", share = 0.5 }\n'
    Path("plan.toml").write_text(
        plan + 'solvers = [{ name = "lab:Ridge", Damp = [0, 9] }, "lab:broken"]'
    )
    exact, damped, failed = cgi_rig.sweep("plan.toml", "out", workers=1).rows
    assert exact["psnr"] > 60 > damped["psnr"]
    assert "lab:broken failed" in failed["error"]
    assert cgi_rig.sweep("plan.toml", "out", workers=1).reused == 2
    Path("lab.py").write_text(LAB + "\n# mended")
    assert cgi_rig.sweep("plan.toml", "out", workers=1).reused == 0


def test_a_function_with_no_module_reaches_other_processes():
    def least_squares(operator, buckets):
        return lsqr(operator, buckets)[0]

    plan = {"scenes": "letter", "size": 8, "counts": 80, "solvers": least_squares, "plots": []}
    assert cgi_rig.sweep(plan, "out", workers=1).rows[0]["psnr"] > 60
    with cgi_rig.LiveSolver("a.cgirun", least_squares) as live:
        run = cgi_rig.acquire(
            "a.cgirun", cgi_rig.simulated_rig(), cgi_rig.make_patterns("walsh", 8)
        )
        assert np.allclose(
            live.finish().image, cgi_rig.reconstruct(run, solver="pinv").image, atol=1e-4
        )


def test_quality_tells_a_good_solver_from_one_that_only_fits():
    case = measure(built_in("letter", (8, 8)), "random", 300, 30)
    good = cgi_rig.reconstruct(case.patterns, case.buckets, "lab:Ridge", Damp=0.1)
    shuffled = cgi_rig.reconstruct(case.patterns, case.buckets[::-1], "lab:Ridge")
    assert (good.has_image, shuffled.has_image, good.std) == (True, False, None)
    with pytest.raises(PartError, match="NaN"):
        cgi_rig.reconstruct(case.patterns, case.buckets, lambda *_: np.full(64, np.nan))


def test_a_solver_that_needs_every_reading_keeps_its_image():
    def exact(operator, buckets):
        return np.linalg.solve(operator @ np.eye(64), buckets)

    patterns = cgi_rig.make_patterns("walsh", 8)
    result = cgi_rig.reconstruct(patterns, np.tensordot(patterns, SCENE), solver=exact)
    assert np.allclose(result.image, SCENE)
    assert np.isnan(result.quality)
    assert "must be square" in result.verdict().notes[-1]


def test_functions_of_one_name_are_told_apart_in_a_sweep(tmp_path):
    solvers = [lambda a, b: lsqr(a, b)[0], lambda a, b: lsqr(a, b, damp=30)[0]]
    plan = {"scenes": "letter", "size": 8, "counts": 64, "solvers": solvers}
    first, second = cgi_rig.sweep(plan, tmp_path / "out", workers=1).rows
    assert second["solver"] == first["solver"] + " (2)"
