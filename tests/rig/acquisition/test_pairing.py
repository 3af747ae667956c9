"""Runs on faulty benches, each checked against the frames that were really lit."""

import numpy as np
import pytest
from PIL import Image

from cgi_rig import make_patterns, simulated_rig
from tests.pairing import acquire_and_check, faulty_bench

QUIET = {"flicker": 0.0}


@pytest.fixture
def acquire(tmp_path):
    def run(family="random", count=400, pairs=False, size=32, **bench):
        patterns = make_patterns(family, size, count, pairs=pairs)
        checked = acquire_and_check(tmp_path / "run.cgirun", simulated_rig(**bench), patterns)
        assert checked.run.valid.sum() == count
        return checked

    return run


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("pairs", [False, True])
def test_no_valid_reading_is_mispaired_on_a_faulty_bench(acquire, seed, pairs):
    bench = faulty_bench(np.random.default_rng([seed, pairs]), unseen_slips=True)
    checked = acquire(
        ["random", "walsh"][seed % 2], 300, pairs, **bench, **({} if pairs else QUIET)
    )
    assert checked.mispaired == 0
    assert checked.worst_error < 8


@pytest.mark.parametrize(
    ("family", "pairs"), [("walsh", True), ("random", False), ("raster", False)]
)
def test_readings_that_look_like_markers_do_not_fool_it(acquire, tmp_path, family, pairs):
    """Through one bright pixel, every pattern reads as black or as white."""
    Image.fromarray(np.uint8(255 * (np.arange(256) == 90)).reshape(16, 16)).save(
        tmp_path / "dot.png"
    )
    sharp = {
        "blur_px": 0,
        "shift_px": (0, 0),
        "rotation_deg": 0,
        "scene": str(tmp_path / "dot.png"),
    }
    assert acquire(family, 256, pairs, 16, drop_rate=0.02, repeat_rate=0.01, **sharp).mispaired == 0


@pytest.mark.parametrize("bench", [{}, QUIET])
@pytest.mark.parametrize("family", ["random", "walsh"])
def test_a_healthy_bench_gives_54_readings_a_second(acquire, family, bench):
    checked = acquire(family, 1000, size=64, **bench)
    assert checked.rate_hz >= 54
    assert (~checked.run.valid).sum() <= 3
    assert np.array_equal(
        np.sort(checked.run.pattern_ids[checked.run.valid]), np.sort(checked.run.order)
    )


def test_late_flips_cost_little_more_than_their_own_time(acquire):
    checked = acquire(count=1500, repeat_rate=0.01)
    assert checked.rate_hz >= 50
    assert checked.mispaired == 0


@pytest.mark.parametrize("bench", [QUIET, {"seed": 1}])
def test_a_spike_spoils_little_but_its_own_reading(acquire, bench):
    checked = acquire("walsh", 1024, spike_rate=0.02, **bench)
    assert 10 < list(checked.run.reasons).count("spike") < 35
    assert (~checked.run.valid).sum() < 90
    assert checked.worst_error < 5


@pytest.mark.parametrize(
    "bench",
    [
        {"drift": 0.5},
        {"hum_v": 1.0, "mains_hz": 49.96},
        {"hum_v": 1.0, "mains_hz": 60.02, "refresh_hz": 144},
        {"light_v": 0.01, "hum_v": 0.02, "ambient_v": 2.0},
        {"black_level": 0.2},
    ],
)
def test_drift_hum_and_room_light_are_taken_out(acquire, bench):
    run = acquire(**bench, **QUIET).run
    expected = np.tensordot(run.patterns, run.truth, 2)
    error = run.buckets * expected.mean() / run.buckets.mean() - expected
    assert error.std() < (0.5 if "light_v" in bench else 0.02) * expected.std()


def test_the_stated_noise_is_the_real_one(acquire):
    run = acquire(count=1500, flicker=0.01).run
    expected = np.tensordot(run.patterns, run.truth, 2)
    error = run.buckets - expected * run.buckets.mean() / expected.mean()
    assert error.std() == pytest.approx(run.noise.mean(), rel=0.25)


@pytest.mark.parametrize("gamma", [1.0, 2.2])
@pytest.mark.parametrize("family", ["fourier", "speckle"])
def test_greys_are_linear_whatever_the_projectors_gamma(acquire, family, gamma):
    run = acquire(family, 200, gamma=gamma, **QUIET).run
    expected = np.tensordot(run.patterns[run.valid], run.truth, 2)
    error = run.buckets[run.valid] / run.buckets[run.valid].mean() - expected / expected.mean()
    assert np.abs(error).max() < 0.005
    assert (~run.valid).sum() <= 10
