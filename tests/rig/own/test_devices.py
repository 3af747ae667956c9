import importlib
import threading
import time

import numpy as np
import pytest

import cgi_rig
from cgi_drivers import DeviceError
from cgi_rig import custom_rig, make_patterns
from cgi_rig.errors import InputError, PartError
from tests.own_bench import Modulator, VirtualBench, assert_right

PATTERNS = make_patterns("random", 8, 600)


def rig_of(bench):
    return custom_rig(bench, bench, virtual=True)


def test_the_independent_bench_gives_a_good_image(tmp_path, shared_data, monkeypatch):
    monkeypatch.syspath_prepend(shared_data.with_name("benches"))
    world, devices = map(importlib.import_module, ("world", "devices"))
    rig = rig_of(devices.WorldDevices(world.Bench("led", scene := world.make_scene(16), seed=3)))
    run = cgi_rig.acquire(tmp_path / "run", rig, make_patterns("walsh", 16, pairs=True))
    assert np.corrcoef(cgi_rig.reconstruct(run).image.ravel(), scene.ravel())[0, 1] > 0.999
    assert cgi_rig.doctor(rig).findings == []
    assert cgi_rig.calibrate(rig).calibration.values["gamma"] == pytest.approx(2.2, abs=0.05)
    assert next(cgi_rig.align(rig)).contrast == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("lot", [1, 250, 4000, 15_000])
def test_samples_may_come_in_lots_of_any_size(lot, tmp_path):
    run = cgi_rig.acquire(tmp_path / "run", rig_of(VirtualBench(lot)), PATTERNS)
    assert_right(run, 600)
    assert np.array_equal(cgi_rig.rederive(run, tmp_path / "again").buckets, run.buckets)
    assert cgi_rig.doctor(rig_of(VirtualBench(lot))).findings == []


def test_a_meter_needs_only_to_measure(tmp_path):
    bench = Modulator()
    rig = custom_rig(bench, bench).with_settings({"sync.integration_ms": 15})
    run = cgi_rig.acquire(tmp_path / "run", rig, PATTERNS.select(slice(6)))
    assert_right(run, 6)
    assert (run.summary()["unit"], bench.light) == ("mW", 0.1)


def raising(_):
    raise OSError("USB gone")


@pytest.mark.parametrize(
    ("method", "spoil", "error", "message"),
    [
        ("show", raising, PartError, r"projector .*VirtualBench failed at line \d+ .*USB gone"),
        ("show", lambda _: None, PartError, "gave None, but must give the time of the flip"),
        ("show", lambda flip_s: flip_s - 1, PartError, "must wait until not_before_s"),
        ("read", raising, PartError, r"detector .*VirtualBench failed at line \d+ .*USB gone"),
        ("read", lambda lot: lot and lot[0], PartError, r"must give \(samples, host_s\)"),
        ("read", lambda lot: lot and (lot[0][:, None], lot[1]), PartError, r"shape \(250, 1\)"),
        ("read", lambda lot: lot and (lot[0] * np.nan, lot[1]), PartError, "NaN"),
        ("read", lambda _: None, DeviceError, "VirtualBench has fallen silent"),
    ],
)
def test_a_device_that_fails_is_named_and_costs_no_reading(method, spoil, error, message, tmp_path):
    bench = VirtualBench()
    sound = getattr(bench, method)

    def failing(*arguments):
        result = sound(*arguments)
        time_s = result if method == "show" else (result or [0])[-1]
        return spoil(result) if time_s > 7.5 else result

    setattr(bench, method, failing)
    with pytest.raises(error, match=message):
        cgi_rig.acquire(tmp_path / "run", rig_of(bench), PATTERNS)
    assert_right(cgi_rig.open_run(tmp_path / "run"), 150)  # of both blocks that were shown whole
    with pytest.raises(InputError, match="name your rig again"):
        cgi_rig.resume(tmp_path / "run")
    assert_right(cgi_rig.resume(tmp_path / "run", rig_of(VirtualBench())), 600)


@pytest.mark.parametrize("visit", [False, True])
def test_a_detector_that_never_returns_does_not_hang_the_run(visit, tmp_path):
    class Stuck:
        rate_hz, timeout_s, released = 1000, 0.2, threading.Event()

        def read(self):
            self.released.wait()

    rig = custom_rig(Modulator(), Stuck())
    with pytest.raises(DeviceError, match="Stuck has fallen silent"):
        cgi_rig.doctor(rig) if visit else cgi_rig.acquire(tmp_path / "run", rig, PATTERNS)
    Stuck.released.set()


@pytest.mark.parametrize("offset_s", [-1e4, time.time()], ids=["behind", "ahead"])
def test_devices_on_different_clocks_are_told_so(offset_s, tmp_path):
    bench = VirtualBench()
    read = bench.read
    bench.read = lambda: (lot := read()) and (lot[0], lot[1] + offset_s)
    with pytest.raises(DeviceError, match=r"(ahead of|behind) the flips.*same clock"):
        cgi_rig.acquire(tmp_path / "run", rig_of(bench), PATTERNS)


@pytest.mark.parametrize(
    ("projector", "detector", "message"),
    [
        (object(), VirtualBench(), "has no show"),
        (VirtualBench(), object(), "has no read"),
        (VirtualBench, VirtualBench(), "not its class"),
        (VirtualBench(), Modulator(), "cannot be virtual"),
    ],
)
def test_what_is_no_device_is_refused(projector, detector, message, tmp_path):
    with pytest.raises(cgi_rig.CgiRigError, match=message):
        cgi_rig.acquire(tmp_path / "run", custom_rig(projector, detector), PATTERNS)
    assert not list(tmp_path.iterdir())


def test_images_come_from_open_devices_too(tmp_path):
    *_, last = cgi_rig.images(tmp_path / "run", rig_of(VirtualBench()), PATTERNS, "pinv")
    assert (last.readings, last.verdict.has_image) == (600, True)


def test_patterns_are_not_drawn_by_the_thread_that_shows_them(tmp_path, monkeypatch):
    patterns, threads = make_patterns("speckle", 8, 200), set()
    render = type(patterns.source).render

    def watched(source, rows):
        threads.add(threading.current_thread())
        return render(source, rows)

    monkeypatch.setattr(type(patterns.source), "render", watched)
    assert cgi_rig.acquire(tmp_path / "run", cgi_rig.simulated_rig(), patterns).finished
    assert threads
    assert threading.main_thread() not in threads


@pytest.mark.parametrize("declared_hz", [5400, 6060, 6600])
def test_a_wrong_rate_is_named(declared_hz, tmp_path):
    for use in (lambda rig: cgi_rig.acquire(tmp_path / "run", rig, PATTERNS), cgi_rig.doctor):
        (bench := VirtualBench()).lot = 240
        declared = type("Card", (), {"rate_hz": declared_hz, "read": lambda _, b=bench: b.read()})
        with pytest.raises(DeviceError, match=f"rate_hz = {declared_hz}, but gives 6000 "):
            use(custom_rig(bench, declared(), virtual=True))


@pytest.mark.parametrize(
    ("offset", "message"), [(3e7, "subtract that offset"), (1j, "not numbers")]
)
def test_samples_that_cannot_be_stored_are_refused(offset, message, tmp_path):
    bench = VirtualBench()
    read = bench.read
    bench.read = lambda: (lot := read()) and (lot[0] + offset, lot[1])
    with pytest.raises(PartError, match=message):
        cgi_rig.acquire(tmp_path / "run", rig_of(bench), PATTERNS)


def test_flips_in_milliseconds_are_refused(tmp_path):
    class InMilliseconds(Modulator):
        def show(self, frame, not_before_s):
            time.sleep(1 / 60)
            return 1000 * time.perf_counter()

    with pytest.raises(PartError, match="must give seconds"):
        cgi_rig.acquire(tmp_path / "run", custom_rig(InMilliseconds(), Modulator()), PATTERNS)
