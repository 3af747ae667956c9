"""The modes beside plain markers, and the reference diode, on the simulated bench."""

import numpy as np
import pytest

from cgi_rig import make_patterns
from cgi_rig.errors import CgiRigError
from cgi_rig.rig.file import parse_rig
from tests.pairing import acquire_and_check, faulty_bench


@pytest.fixture
def acquire(tmp_path):
    def run(mode, count=300, family="random", pairs=False, projector=(), detector=(), **bench):
        tables = {
            "projector": {"kind": "simulated", **dict(projector)},
            "detector": {"kind": "simulated", **dict(detector)},
            "sync": {"mode": mode},
            "simulator": bench,
        }
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.cgirun"
        checked = acquire_and_check(
            path, parse_rig(tables), make_patterns(family, 32, count, pairs=pairs)
        )
        assert checked.run.valid.sum() == count
        return checked

    return run


def relative_error(run):
    expected = np.tensordot(run.patterns[run.valid], run.truth, 2)
    return np.std(
        run.buckets[run.valid] / run.buckets[run.valid].mean() - expected / expected.mean()
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("mode", "count"), [("patch", 300), ("trigger", 4000)])
def test_counted_frames_are_exact_even_when_noisy_and_unpaired(acquire, mode, count, seed):
    bench = faulty_bench(np.random.default_rng(seed), unseen_slips=True)
    bench |= {"flicker": 0.01, "drop_rate": 0.02, "light_v": 2.0}
    assert acquire(mode, count, ["random", "walsh"][seed % 2], **bench).mispaired == 0


def test_the_patch_keeps_most_readings_of_a_display_that_slips(acquire):
    checked = acquire("patch", 600, drop_rate=0.02)
    assert (checked.mispaired, checked.run.valid.all()) == (0, False)
    assert checked.rate_hz > 40


@pytest.mark.parametrize(("pairs", "least_hz"), [(False, 1300), (True, 650)])
def test_bit_planes_give_1300_patterns_a_second(acquire, pairs, least_hz):
    checked = acquire("trigger", 3000, "walsh", pairs, hum_v=0.1)
    assert checked.rate_hz > least_hz
    assert (checked.mispaired, checked.run.valid.all()) == (0, True)
    assert checked.worst_error < 5


def test_a_slow_detector_is_read_only_once_it_has_settled(acquire, caplog):
    checked = acquire("trigger", 1000, detector={"gain_db": 70}, flicker=0, noise_v=1e-4)
    assert relative_error(checked.run) < 1e-3
    assert "slow_detector" in caplog.text


def test_a_wrong_plane_order_is_put_right_by_the_one_that_the_error_gives(acquire):
    true_order = " ".join(f"{colour}{bit}" for colour in "BRG" for bit in reversed(range(8)))
    with pytest.raises(CgiRigError, match=f'set plane_order = "{true_order}"'):
        acquire("trigger", plane_order=true_order)
    checked = acquire("trigger", projector={"plane_order": true_order}, plane_order=true_order)
    assert checked.mispaired == 0


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        ("trigger", {"detector": {"rate_hz": 10_000}}, "slots of 694 µs need 17280"),
        ("trigger", {"exposure": 0.98}, "too brief"),
        ("trigger", {"exposure": 1.0}, "1.0 pulses a frame"),
        ("trigger", {"exposure": 0.05}, "lengthen the exposure"),
        ("trigger", {"sync_v": 0}, "stays at"),
        ("trigger", {"light_v": 0}, "No light"),
        ("trigger", {"family": "fourier"}, "dither"),
        ("trigger", {"vsync": False}, "needs vsync"),
        ("patch", {"sync_v": 0}, "does not see the blinking patch"),
        ("markers", {"vsync": False, "light_v": 0}, "No light"),
        ("markers", {"detector": {"reference_channel": "ai2"}, "reference_v": 0}, "aim it"),
    ],
)
def test_a_bench_that_cannot_do_a_mode_is_refused(acquire, mode, options, message):
    with pytest.raises(CgiRigError, match=message):
        acquire(mode, **options)


@pytest.mark.parametrize("lag_ms", [0, 60, 120, 200])
def test_without_vsync_patterns_are_held_for_the_lag(acquire, lag_ms):
    checked = acquire("markers", 80, vsync=False, lag_ms=lag_ms, spike_rate=0.005, flicker=0)
    assert checked.mispaired == 0
    assert relative_error(checked.run) < 1e-3
    assert checked.rate_hz > 0.5 / (1.25 * lag_ms / 1000 + 0.1)


@pytest.mark.parametrize(
    ("mode", "vsync"), [("markers", True), ("trigger", True), ("markers", False)]
)
def test_a_reference_diode_divides_flicker_out(acquire, mode, vsync):
    alone = acquire(mode, 150, flicker=0.02, vsync=vsync)
    wired = acquire(mode, 150, detector={"reference_channel": "ai2"}, flicker=0.02, vsync=vsync)
    assert relative_error(wired.run) < relative_error(alone.run) / 10


def test_flips_turn_the_stored_truth_with_the_patterns(acquire):
    plain = acquire("markers", 50, scene="letter").run
    flipped = acquire("markers", 50, projector={"flip_x": True}, scene="letter").run
    assert np.array_equal(flipped.truth, plain.truth[:, ::-1])
    assert relative_error(flipped) < 0.005
    assert np.allclose(flipped.amperes * 4.75e4, flipped.buckets)
