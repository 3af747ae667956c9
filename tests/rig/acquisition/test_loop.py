import threading
from dataclasses import replace

import numpy as np
import pytest

import cgi_rig
from cgi_drivers import Chunk, DeviceError
from cgi_rig import make_patterns, simulated_rig
from cgi_rig.acquisition.run.loop import Experiment, record
from cgi_rig.errors import BenchError, InputError
from cgi_rig.rig.devices import open_devices

PATTERNS = make_patterns("random", 16, 600)


class Tampered:
    """A detector whose samples go through `change` once `after_s` has passed."""

    def __init__(self, detector, after_s, change):
        self.stream = detector.stream
        self.detector, self.after_s, self.change, self.last_s = detector, after_s, change, 0.0

    def read(self):
        chunk = self.detector.read()
        if chunk is None:
            return None
        self.last_s = chunk.host_s
        return (
            chunk
            if chunk.host_s < self.after_s
            else Chunk(self.change(chunk.samples), chunk.host_s)
        )


def record_tampered(path, after_s, change, error=None, message=None):
    rig = simulated_rig()
    with open_devices(rig, (16, 16)) as devices:
        detector = Tampered(devices.detector, after_s, change)
        if error is None:
            record(Experiment(path, rig, PATTERNS), replace(devices, detector=detector))
        else:
            with pytest.raises(error, match=message):
                record(Experiment(path, rig, PATTERNS), replace(devices, detector=detector))
    return detector.last_s


def assert_right(run):
    expected = np.tensordot(run.patterns[run.valid], run.truth, 2)
    assert np.corrcoef(expected, run.buckets[run.valid])[0, 1] > 0.99


def test_a_seed_fixes_a_faulty_run(tmp_path):
    rig = simulated_rig(seed=5, repeat_rate=0.01, drop_rate=0.005, spike_rate=0.01)
    first, second = (cgi_rig.acquire(tmp_path / name, rig, PATTERNS) for name in "ab")
    assert np.array_equal(first.buckets, second.buckets)
    assert first.reasons == second.reasons


def test_no_light_stops_the_run_within_seconds(tmp_path):
    stopped_s = record_tampered(tmp_path / "run", 0, np.zeros_like, BenchError, "No light")
    assert stopped_s < 2


def test_a_run_without_a_reading_leaves_no_file(tmp_path):
    with pytest.raises(BenchError, match="clipping"):
        cgi_rig.acquire(tmp_path / "run", simulated_rig(light_v=30), PATTERNS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("bench", "message"),
    [
        ({"light_v": 0}, "No light"),
        ({"light_v": 3e-4}, "too weak"),
        ({"light_v": 30}, "turn its gain down"),
        ({"lag_ms": 500}, "picture processing"),
        ({"repeat_rate": 0.7}, "cannot keep up"),
    ],
)
def test_a_hopeless_bench_is_named(tmp_path, bench, message):
    with pytest.raises(BenchError, match=message):
        cgi_rig.acquire(tmp_path / "run", simulated_rig(**bench), PATTERNS)


def test_light_that_goes_out_stops_the_run_and_keeps_the_readings(tmp_path):
    stopped_s = record_tampered(tmp_path / "run", 6, np.zeros_like, BenchError, "No light")
    run = cgi_rig.open_run(tmp_path / "run")
    assert stopped_s < 16
    assert run.valid.sum() > 120
    assert_right(run)


def test_a_lamp_that_suddenly_dims_is_found_again_and_divided_out(tmp_path):
    record_tampered(tmp_path / "run", 6, lambda samples: 0.3 * samples)
    run = cgi_rig.open_run(tmp_path / "run")
    assert run.valid.sum() == 600
    assert_right(run)


@pytest.mark.parametrize("factor", [0.8, 0.97])
def test_a_step_in_the_light_within_a_block_is_not_taken_for_drift(tmp_path, factor):
    record_tampered(tmp_path / "run", 6, lambda samples: factor * samples)
    run = cgi_rig.open_run(tmp_path / "run")
    expected = np.tensordot(run.patterns[run.valid], run.truth, 2)
    ratio = run.buckets[run.valid] / expected
    assert np.abs(ratio / np.median(ratio) - 1).max() < 0.012


def test_a_failing_detector_loses_nothing_that_was_stored(tmp_path):
    def fail(samples):
        raise DeviceError("unplugged")

    record_tampered(tmp_path / "run", 6, fail, DeviceError, "unplugged")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    run = cgi_rig.open_run(tmp_path / "run")
    assert run.valid.sum() > 120
    assert_right(run)


def test_stopping_closes_the_block_that_is_on_the_screen(tmp_path):
    stop = threading.Event()
    run = cgi_rig.acquire(
        tmp_path / "run", simulated_rig(), PATTERNS, stop=stop, on_progress=lambda _: stop.set()
    )
    assert 64 < run.valid.sum() == len(run) < 500
    assert_right(run)


def test_an_existing_file_is_left_alone(tmp_path):
    (tmp_path / "run").write_text("precious")
    with pytest.raises(InputError, match="never overwritten"):
        cgi_rig.acquire(tmp_path / "run", simulated_rig(), PATTERNS)
    assert (tmp_path / "run").read_text() == "precious"


def test_the_raw_trace_is_stored_and_holds_the_buckets(tmp_path):
    undimmed = simulated_rig(hum_v=0).with_settings({"sync.strict": True})
    run = cgi_rig.acquire(tmp_path / "run", undimmed, PATTERNS.select(slice(100)))
    (samples,), times_s = cgi_rig.read_trace(run.path)
    means = [samples[abs(times_s - time_s) < 1 / 120].mean() for time_s in run.times_s]
    assert np.corrcoef(means, run.buckets)[0, 1] > 0.998


@pytest.mark.parametrize("levels", [(0, 1), (False, True), (0, 255), (-1, 1)])
def test_a_plain_array_is_shown(levels, tmp_path):
    array = np.random.default_rng(0).choice(levels, (50, 6, 9))
    run = cgi_rig.acquire(tmp_path / "run", simulated_rig(), array)
    assert np.array_equal(run.patterns[: len(array)], array)
    assert run.valid.sum() == len(array)
    assert run.summary()["pairs"] == (levels[0] < 0)
    assert_right(run)
