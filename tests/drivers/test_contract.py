"""What every projector and every detector must do, simulated or real."""

import time
from contextlib import contextmanager

import numpy as np
import pytest

from cgi_drivers import CardStream
from cgi_drivers.nidaq import open_nidaq
from cgi_drivers.pyglet_projector import open_pyglet
from cgi_drivers.settings import NidaqSettings, PygletSettings, VisaSettings
from cgi_drivers.visa import open_visa
from cgi_rig.rig.devices import open_devices
from cgi_rig.rig.file import parse_rig
from tests.stand_ins.card import serve_card
from tests.stand_ins.meter import serve_meter

SHAPE = (20, 25)
STEADY_V = 1.25


def simulated(projector=None, mode="markers", on_light=None, **bench):
    kind = {"kind": "simulated"}
    tables = {"projector": kind | (projector or {}), "detector": kind, "sync": {"mode": mode}}
    return open_devices(parse_rig(tables | {"simulator": bench}), SHAPE, on_light)


@pytest.fixture(params=["simulated", "pyglet"])
def projector(request):
    """Opens a projector, with a function that shows a frame and gives what was lit."""

    @contextmanager
    def simulated_projector(colour=False, **settings):
        lit, mode = [], "trigger" if colour else "markers"
        with simulated(settings, mode, lambda _, frame: lit.append(frame), lag_ms=0) as devices:

            def showing(frame):
                for _ in range(4):
                    devices.projector.show(frame)
                list(iter(devices.detector.read, None))
                return lit[-1]

            yield devices.projector, showing

    @contextmanager
    def pyglet_projector(colour=False, **settings):
        screen = request.getfixturevalue("screen")
        with open_pyglet(PygletSettings(kind="pyglet", **settings), SHAPE) as opened:

            def showing(frame):
                opened.show(frame)
                seen = screen.pixels()[::10, 35:285:10]
                return seen if colour else seen[..., 0]

            yield opened, showing

    return simulated_projector if request.param == "simulated" else pyglet_projector


@pytest.fixture
def opened_s():
    """A moment before the detector is opened."""
    return time.perf_counter()


@pytest.fixture(params=["simulated", "nidaq", "visa"])
def detector(request, opened_s):
    """An open detector that sees a steady light."""

    def steady(times_s):
        return np.full(np.shape(times_s), STEADY_V)

    if request.param == "simulated":
        with simulated(realtime=True, light_v=0, hum_v=0, ambient_v=STEADY_V) as devices:
            yield devices.detector
    elif request.param == "nidaq":
        with serve_card(steady) as card:
            settings = NidaqSettings(channel="Dev1/ai0", grpc=card.address)
            with open_nidaq(settings) as opened:
                yield opened
    else:
        with serve_meter(light=steady) as meter:
            settings = VisaSettings(resource=meter.resource)
            with open_visa(settings) as opened:
                yield opened


def random_frame(*colours):
    return np.random.default_rng(0).integers(0, 256, SHAPE + colours, dtype=np.uint8)


def chunks(detector, count):
    read = (detector.read() for _ in range(100 * count))
    return [chunk for _, chunk in zip(range(count), filter(None, read), strict=False)]


@pytest.mark.parametrize("colour", [False, True])
def test_a_frame_is_shown_value_for_value(projector, colour):
    frame = random_frame(3) if colour else random_frame()
    with projector(colour) as (_, showing):
        assert np.array_equal(showing(frame), frame)


def test_flip_times_go_forward_and_keep_to_not_before(projector):
    with projector() as (opened, _):
        flips_s = [opened.show(random_frame()) for _ in range(5)]
        held_s = opened.show(random_frame(), not_before_s=flips_s[-1] + 0.05)
        assert np.all(np.diff(flips_s) > 0)
        assert held_s >= flips_s[-1] + 0.05
        assert opened.period_s == pytest.approx(1 / 60)
        assert not opened.escaped


def test_chunks_hold_the_light_in_the_rows_that_the_stream_names(detector):
    read = chunks(detector, 3)
    assert all(len(chunk.samples) == len(detector.stream.channels) for chunk in read)
    light = np.hstack([chunk.samples[detector.stream.channels.index("light")] for chunk in read])
    assert light.mean() == pytest.approx(STEADY_V, abs=1e-3)
    assert (detector.stream.limit or np.inf) > STEADY_V


def test_chunks_are_not_overwritten_by_later_ones(detector):
    first, second = chunks(detector, 2)
    assert not np.shares_memory(first.samples, second.samples)
    assert first.host_s < second.host_s


def test_no_sample_comes_before_its_time(detector, opened_s):
    """A chunk's time is no sooner than all its samples could be taken, nor later than it came."""
    stream, taken, last_s = detector.stream, 0, opened_s
    # The simulated bench's clock starts when it is opened, and adds a delay for the USB cable.
    clock = getattr(detector, "_clock", None)
    origin_s, delivery_s = (time.perf_counter() - clock.now(), 0.02) if clock else (0, 0)
    for _ in range(6):
        (chunk,) = chunks(detector, 1)
        came_s, taken = time.perf_counter(), taken + chunk.samples.shape[1]
        host_s = chunk.host_s + origin_s
        if isinstance(stream, CardStream):
            assert opened_s + 0.999 * taken / stream.rate_hz <= min(host_s, came_s)
        else:
            times_s = [last_s, *np.ravel(chunk.samples[1:], "F"), host_s]
            assert np.all(np.diff(times_s) >= 0)
        assert last_s < host_s <= came_s + delivery_s
        last_s = host_s
