"""`cgi-rig acquire` with no simulated driver: pyglet draws, and a diode watches the screen."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import cgi_rig
from tests.cases import built_in
from tests.stand_ins.card import serve_card
from tests.stand_ins.meter import serve_meter
from tests.stand_ins.screen import Photodiode

SCENE = built_in("letter", (8, 8))


@contextmanager
def bench(screen, folder, kind, lag_s, line="acquire run.cgirun --size 8 --solver none"):
    """Starts the command, and gives it with the stand-in that it reads."""
    with Photodiode(screen, SCENE, lag_s) as diode:
        serve = serve_card if kind == "nidaq" else serve_meter
        with serve(light=diode) as device:
            if kind == "nidaq":
                detector = f'channel = "Dev1/ai0"\nrate_hz = 10000\ngrpc = "{device.address}"'
            else:
                detector = f'resource = "{device.resource}"\nrange_w = 10'
            rig = f'[projector]\nkind = "pyglet"\n[detector]\nkind = "{kind}"\n{detector}'
            (folder / "rig.toml").write_text(rig)
            command = [sys.executable, "-m", "cgi_rig", *line.split()]
            with subprocess.Popen(
                command, cwd=folder, stderr=subprocess.PIPE, text=True
            ) as process:
                yield process, device


def kept_readings(folder):
    run = cgi_rig.open_run(folder / "run.cgirun")
    expected = np.tensordot(run.patterns[run.valid], SCENE, 2)
    assert np.allclose(run.buckets[run.valid], 3 * expected / SCENE.sum(), atol=0.01)
    return run


@pytest.mark.parametrize(("kind", "lag_s"), [("nidaq", 0.04), ("visa", 0.09)])
def test_the_scene_comes_back(screen, tmp_path, kind, lag_s):
    with bench(screen, tmp_path, kind, lag_s) as (process, _):
        assert "held by the clock" in process.communicate()[1]
    assert process.returncode == 0
    run = kept_readings(tmp_path)
    image = cgi_rig.reconstruct(run).image
    assert np.corrcoef(image.ravel(), SCENE.ravel())[0, 1] > 0.99
    assert run.summary()["unit"] == {"nidaq": "V", "visa": "W"}[kind]
    assert cgi_rig.read_trace(run.path)[0][0].max() == pytest.approx(3.05, abs=0.02)


def test_calibrate_finds_the_lag(screen, tmp_path):
    with bench(screen, tmp_path, "nidaq", 0.07, "calibrate") as (process, _):
        assert "no_vsync" in process.communicate()[1]
    found = cgi_rig.load_rig(tmp_path / "rig.toml").calibration.values
    assert found["lag_ms"] == pytest.approx(70, abs=6)
    assert found["gamma"] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("mishap", ["unplugged", "not one number", "escape"])
def test_a_run_that_is_cut_short_keeps_its_readings_and_lets_go(screen, tmp_path, mishap):
    kind = "visa" if mishap == "not one number" else "nidaq"
    with bench(screen, tmp_path, kind, 0.01) as (process, device):
        next(line for line in process.stderr if "readings" in line)
        if mishap == "unplugged":
            device.faults = {"ReadAnalogF64": -88709}
        elif mishap == "not one number":
            device.fault = lambda: "measure error!"
        else:
            screen.press("Escape")
        said = process.communicate()[1]
        assert device.hung_up.wait(10) if kind == "visa" else not device.reserved
    assert process.returncode == (130 if mishap == "escape" else 1)
    assert mishap == "escape" or (mishap in said and "readings so far are in" in said)
    assert "Traceback" not in said
    assert 0 < kept_readings(tmp_path).valid.sum() < 64
