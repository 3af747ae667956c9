from dataclasses import replace

import numpy as np
import pytest
import tomli_w

import cgi_rig
from cgi_rig.errors import BenchError, InputError
from cgi_rig.solvers.checks.metrics import in_units_of, psnr
from tests.benches import bench, healthy, true_values


def write_rig(folder, mode="markers", gain_db=30, **simulator):
    tables = bench(mode, gain_db, **simulator).written
    (folder / "rig.toml").write_text(tomli_w.dumps(tables))
    return folder / "rig.toml"


@pytest.mark.parametrize("seed", range(3))
def test_values_are_found_to_within_their_uncertainty(seed):
    rig = bench(gain_db=70, **healthy(seed))
    found, true = cgi_rig.calibrate(rig).calibration, true_values(rig)
    for name, value in true.items():
        assert found.values[name] == pytest.approx(value, abs=5 * found.uncertainty[name]), name
    for name, tolerance in {"lag_ms": 1, "refresh_hz": 0.02, "gamma": 0.02 * true["gamma"]}.items():
        assert 5 * found.uncertainty[name] < tolerance
    assert found.rig_seconds < 60


def test_lag_and_gamma_need_no_vsync():
    found = cgi_rig.calibrate(bench(vsync=False, lag_ms=47.0)).calibration.values
    assert found["lag_ms"] == pytest.approx(47, abs=1.5)
    assert found["gamma"] == pytest.approx(2.2, rel=0.01)


@pytest.mark.parametrize("family", ["fourier", "speckle"])
def test_greys_come_out_as_on_a_linear_projector(family, tmp_path):
    def score(name, rig):
        run = cgi_rig.acquire(tmp_path / name, rig, cgi_rig.make_patterns(family, 32, 400))
        return psnr(in_units_of(run.truth, cgi_rig.reconstruct(run).image), run.truth)

    rig = write_rig(tmp_path, flicker=0.0002, gamma=2.2)
    cgi_rig.calibrate(rig)
    assert score("calibrated", rig) > score("linear", bench(flicker=0.0002, gamma=1.0)) - 0.5


def test_a_response_that_is_no_power_law_is_still_inverted():
    table = cgi_rig.calibrate(bench(limited_range=True)).calibration.inverse_table
    light = np.interp(table, [16, 235], [0, 1]) ** 2.2
    assert light == pytest.approx(np.arange(256) / 255, abs=0.025)


def test_patterns_go_onto_the_object_and_uneven_light_is_divided_out(tmp_path):
    place = {"object_region": [1300, 500, 400, 400], "vignetting": 0.8, "flicker": 0.0}
    cgi_rig.calibrate(rig := write_rig(tmp_path, scene="empty", **place))
    cgi_rig.calibrate(write_rig(tmp_path, scene="empty", vignetting=0.8), flat_field=True)
    cgi_rig.calibrate(write_rig(tmp_path, gain_db=40, scene="empty", **place))
    run = cgi_rig.acquire(tmp_path / "run", rig, cgi_rig.make_patterns("walsh", 16))

    left, top, width, height = run.settings["rig"]["projector"]["region"]
    assert left <= 1300 < 1700 <= left + width < left + 600
    assert top <= 500 < 900 <= top + height
    assert run.settings["calibration"]["values"]["gamma"] == pytest.approx(2.2, rel=0.01)
    inside = cgi_rig.reconstruct(run, solver="pinv").image[5:11, 5:11]
    assert np.ptp(run.truth[5:11, 5:11]) > 0.15
    assert np.ptp(inside) / inside.mean() < 0.03


def test_the_planes_order_is_found_and_used(tmp_path):
    order = " ".join(f"{colour}{bit}" for bit in range(8) for colour in "BRG")
    found = cgi_rig.calibrate(rig := write_rig(tmp_path, "trigger", plane_order=order)).calibration
    assert found.plane_order == order
    assert found.plane_weights == pytest.approx(np.ones(24), abs=0.02)
    assert cgi_rig.acquire(tmp_path / "run", rig, cgi_rig.make_patterns("walsh", 8)).valid.all()


@pytest.mark.parametrize(
    ("change", "named"),
    [({"gain_db": 40}, "gain_db = 30, but the rig now has 40"), ({"refresh_hz": 75}, "refresh_hz")],
)
def test_a_calibration_for_other_settings_is_refused(change, named, tmp_path):
    cgi_rig.calibrate(write_rig(tmp_path))
    rig, patterns = write_rig(tmp_path, **change), cgi_rig.make_patterns("walsh", 4)
    with pytest.raises(InputError, match=named):
        cgi_rig.acquire(tmp_path / "run", rig, patterns)
    assert len(cgi_rig.acquire(tmp_path / "run", cgi_rig.load_rig(rig, calibrated=False), patterns))


@pytest.mark.parametrize(
    ("settings", "flat"), [({"light_v": 30.0}, False), ({"scene": "cells"}, True)]
)
def test_a_calibration_that_would_be_wrong_is_not_saved(settings, flat, tmp_path):
    with pytest.raises(BenchError, match=r"(?i)nothing was saved"):
        cgi_rig.calibrate(write_rig(tmp_path, **settings), flat_field=flat)
    assert [path.name for path in tmp_path.iterdir()] == ["rig.toml"]


def test_a_script_cannot_change_the_gain_and_keep_the_calibration(tmp_path):
    rig = bench()
    rig = rig.with_calibration(cgi_rig.calibrate(rig).calibration)
    assert rig.with_settings({"simulator.scene": "chart"}).calibration == rig.calibration
    with pytest.raises(InputError, match="gain_db = 30, but the rig now has 40"):
        rig.with_settings({"detector.gain_db": 40})
    sly = replace(rig, detector=bench(gain_db=40).detector)
    with pytest.raises(InputError, match="gain_db = 30, but the rig now has 40"):
        cgi_rig.acquire(tmp_path / "run", sly, cgi_rig.make_patterns("walsh", 4))
