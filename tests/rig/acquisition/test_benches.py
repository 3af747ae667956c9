"""The kinds of bench that labs have: the simulator's, and those of an independent model."""

import numpy as np
import pytest

import cgi_rig
from tests import independent
from tests.own_bench import VirtualBench, assert_right

PAIRS = cgi_rig.make_patterns("walsh", 32, 600, pairs=True)


@pytest.fixture
def bench(shared_data, monkeypatch):
    monkeypatch.syspath_prepend(shared_data.with_name("benches"))
    return lambda name, seed=21: independent.bench(name, seed, independent.photograph())


@pytest.mark.parametrize(
    ("name", "least_hz", "most_error"),
    [
        ("dlp+10k", 20, 0.03),
        ("led+ac20", 20, 0.03),
        ("led+slow+inverted", 20, 0.03),
        ("dlp+hum120+freerun", 18, 0.03),
        ("pico+desktop", 18, 0.03),
        ("3lcd", 8, 0.04),
        ("lcd240", 8, 0.04),
        ("oled", 8, 0.04),
    ],
)
def test_an_independent_bench_is_learned(bench, name, least_hz, most_error, tmp_path):
    scored = independent.acquire_and_score(tmp_path / "run", bench(name), PAIRS)
    assert scored.rate_hz > least_hz
    assert scored.error < most_error
    assert scored.over_stated < 2


def test_a_microcontroller_is_read_as_well_as_a_plain_mean_would(bench, tmp_path):
    pairs = PAIRS.select(slice(150))
    scored = independent.acquire_and_score(tmp_path / "run", bench("led+arduino"), pairs)
    assert scored.error < 1.3 * independent.floor(bench("led+arduino"), pairs, hold=6)


def test_a_desktop_that_drops_frames_gives_no_wrong_reading(bench, tmp_path):
    patterns = cgi_rig.make_patterns("random", 32, 2000)
    scored = independent.acquire_and_score(tmp_path / "run", bench("dlp+desktop"), patterns)
    assert not scored.run.valid.all()
    assert np.abs(scored.sigmas).max() < 6
    assert scored.rate_hz > 30


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("lcd220", ["slow_display", "backlight"]),
        ("dlp+10k", ["aliasing"]),
        ("led+ac5", ["ac_coupling"]),
        ("led+arduino", ["aliasing", "clock"]),
    ],
)
def test_the_doctor_names_what_an_independent_bench_has(bench, name, codes):
    found = cgi_rig.doctor(independent.rig_on(bench(name, 0)))
    assert [finding.code for finding in found.findings] == codes


@pytest.mark.parametrize(
    ("settings", "codes"),
    [
        ({"display": "dlp"}, []),
        ({"display": "pico"}, ["backlight"]),
        ({"display": "3lcd"}, ["slow_display"]),
        ({"display": "LCD", "host": "free"}, ["slow_display"]),
        ({"display": "dimmed-lcd"}, ["slow_display", "backlight"]),
        ({"display": "oled"}, ["slow_display"]),
        ({"diode": "inverted"}, ["inverted"]),
        ({"diode": "ac-coupled"}, ["ac_coupling"]),
        ({"diode": "slow"}, ["slow_detector"]),
        ({"host": "desktop", "lose_rate": 0.02}, ["frame_slips"]),
    ],
)
def test_each_named_bench_gives_its_scene_and_its_finding(settings, codes, tmp_path):
    rig, patterns = (
        cgi_rig.simulated_rig(**settings),
        cgi_rig.make_patterns("walsh", 16, pairs=True),
    )
    run = cgi_rig.acquire(tmp_path / "run", rig, patterns)
    image = cgi_rig.reconstruct(run, solver="pinv").image
    assert np.corrcoef(image.ravel(), run.truth.ravel())[0, 1] > 0.995
    found = [finding.code for finding in cgi_rig.doctor(run).findings]
    assert found[: len(codes) or None] == codes
    again = cgi_rig.rederive(run, tmp_path / "again")
    assert np.array_equal(again.buckets, run.buckets)


@pytest.mark.parametrize("settings", [{"mode": "trigger"}, {"vsync": False}])
def test_an_inverted_signal_serves_in_the_other_modes_too(settings, tmp_path):
    rig = cgi_rig.simulated_rig(diode="inverted", **settings)
    run = cgi_rig.acquire(tmp_path / "run", rig, cgi_rig.make_patterns("random", 8, 60))
    expected = np.tensordot(run.patterns[run.valid], run.truth)
    assert np.corrcoef(run.buckets[run.valid], expected)[0, 1] > 0.99


def test_a_lamp_that_jumps_spoils_only_the_readings_around_the_jump(tmp_path):
    class Jumping(VirtualBench):
        def read(self):
            lot = super().read()
            return lot and ((lot[0] - 0.1) * (1.1 if lot[1] > 5 else 1) + 0.1, lot[1])

    rig = cgi_rig.custom_rig(bench := Jumping(), bench, virtual=True)
    run = cgi_rig.acquire(tmp_path / "run", rig, cgi_rig.make_patterns("random", 8, 600))
    assert "lamp or room light jumped" in run.reasons
    assert (~run.valid).sum() < 200
    assert_right(run, 600)


@pytest.mark.parametrize("seed", [1, 5])
def test_a_panel_that_slips_gives_no_other_frames_reading(bench, seed, tmp_path):
    patterns = cgi_rig.make_patterns("random", 32, 1000)
    scored = independent.acquire_and_score(tmp_path / "run", bench("oled+desktop", seed), patterns)
    assert np.abs(scored.sigmas).max() < 6


def test_a_reference_diode_does_not_bring_a_backlights_pulses_back(tmp_path):
    rig = cgi_rig.simulated_rig(display="pico").with_settings({"detector.reference_channel": "r"})
    run = cgi_rig.acquire(tmp_path / "run", rig, PAIRS.select(slice(1, 100)))
    expected = np.tensordot(run.patterns[run.valid], run.truth)
    assert np.corrcoef(run.buckets[run.valid], expected)[0, 1] > 0.999
