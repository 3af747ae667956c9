"""The window on a virtual screen, worked by real clicks."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

import cgi_rig
from cgi_rig.errors import CgiRigError
from cgi_rig.view.window.launcher import LiveWindow
from tests.stand_ins.screen import virtual_screen

RIG = (
    '[projector]\nkind = "simulated"\n[detector]\nkind = "simulated"\n[simulator]\nrealtime = true'
)


@pytest.fixture
def desk(tmp_path_factory, monkeypatch):
    with virtual_screen(tmp_path_factory.mktemp("desk"), 1366, 768) as screen:
        monkeypatch.setenv("DISPLAY", screen.display)
        yield screen


def xdotool(*words):
    return subprocess.run(["xdotool", *map(str, words)], capture_output=True, text=True).stdout


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def title(pattern):
    return wait_for(
        lambda: xdotool("search", "--onlyvisible", "--name", pattern, "getwindowname")
    ).strip()


@contextmanager
def process(*arguments, **options):
    with subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def recording(folder, *more):
    (folder / "rig.toml").write_text(RIG)
    return process("-m", "cgi_rig", "acquire", "run.cgirun", "--size", 32, *more, cwd=folder)


def test_clicks_stop_the_run_switch_solver_scrub_and_save(desk, tmp_path):
    script, path = Path(__file__).parents[2] / "stand_ins" / "desk.py", tmp_path / "run.cgirun"
    with (
        recording(tmp_path, "--count", 9000, "--solver", "none") as run,
        process(script, path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as window,
    ):

        def place(name):
            print(file=window.stdin, flush=True)
            return json.loads(window.stdout.readline()).get(name)

        def click(name):
            # Qt ignores a click that comes within a double click's time of a menu opening.
            xdotool("mousemove", *wait_for(lambda: place(name)), "sleep", 0.6, "click", 1)

        title(r"learned, [0-9]{3} readings")
        click("stop")
        assert run.wait(60) == 130
        valid = int(cgi_rig.open_run(path).valid.sum())
        title(f"learned, {valid} readings")

        click("solver")
        click("vmp")
        title(f"vmp, {valid} readings")
        click("scrubber")
        first = valid - valid // 10
        title(f"vmp, {first} readings")

        click("save")
        title("Save the picture")
        xdotool("search", "--name", "Save the picture", "windowfocus", "--sync")
        wait_for(lambda: place("file name"))
        for words in (["key", "ctrl+a"], ["type", tmp_path / "saved.npy"], ["key", "Return"]):
            xdotool(*words)
        wait_for(
            lambda: (tmp_path / "saved.npy").exists() and (tmp_path / "saved.npy").stat().st_size
        )
        assert len(np.unique(desk.pixels().reshape(-1, 3), axis=0)) > 300
    expected = cgi_rig.reconstruct(cgi_rig.open_run(path), solver="vmp", first=first).image
    assert np.allclose(np.load(tmp_path / "saved.npy"), expected, atol=1e-3 * expected.max())


def test_a_window_that_crashes_does_not_harm_the_run(desk, tmp_path):
    with recording(tmp_path, "--count", 300, "--out", "image.npy") as run:
        title("learned, [0-9]+ readings")
        (window,) = psutil.Process(run.pid).children()
        os.kill(window.pid, 11)
        assert run.wait(90) == 0
    assert cgi_rig.open_run(tmp_path / "run.cgirun").valid.sum() == 300
    assert np.load(tmp_path / "image.npy").shape == (32, 32)


def test_it_never_opens_on_the_projectors_screen(desk, tmp_path):
    with LiveWindow(tmp_path / "run", "learned", (0, 0)) as window:
        with pytest.raises(CgiRigError, match="only screen is the projector's"):
            window.wait_until_open()
        assert not xdotool("search", "--onlyvisible", "--name", "run")
