"""Telling vsync and its period from flip times, on made-up clocks."""

import importlib
import time
from types import SimpleNamespace

import numpy as np
import pytest

from cgi_drivers.refresh import vsync_period_s

BLACK = np.zeros((1, 1, 3), np.uint8)


@pytest.fixture
def world(shared_data, monkeypatch):
    monkeypatch.syspath_prepend(shared_data.parent / "benches")
    return importlib.import_module("world")


def probe(bench, flip, monkeypatch, *, virtual=False):
    with monkeypatch.context() as patch:
        patch.setattr(time, "sleep", lambda seconds: setattr(bench, "now", bench.now + seconds))
        return vsync_period_s(flip, virtual=virtual)


@pytest.mark.parametrize("virtual", [False, True])
@pytest.mark.parametrize("queue", [1, 3])
@pytest.mark.parametrize("refresh_hz", [24.0, 59.94, 120.0])
def test_late_queued_and_missed_flips_still_give_the_period(
    world, monkeypatch, refresh_hz, queue, virtual
):
    host = {"refresh_hz": refresh_hz, "queue": queue, "jitter_ms": 1.5, "late": 0.01}
    for seed in range(60):
        bench = world.Bench("led", np.ones((1, 1)), seed, **host)
        period_s = probe(bench, lambda b=bench: b.flip(BLACK), monkeypatch, virtual=virtual)
        assert period_s == pytest.approx(1 / refresh_hz, rel=0.004)
        assert bench.now < 1.4


@pytest.mark.parametrize(
    ("drawing_s", "scatter_s", "tick_s"),
    [(0, 0, 0), (1 / 75, 0, 0), (1 / 75, 1e-3, 0), (0.01, 0.02, 0), (0.1, 0, 0), (0.01, 0, 0.01)],
)
def test_slow_drawing_is_not_taken_for_vsync(monkeypatch, drawing_s, scatter_s, tick_s):
    """Every sleep lasts at least `tick_s`."""
    rng, clock = np.random.default_rng(0), SimpleNamespace(now=0.0)

    def flip():
        clock.now += drawing_s + rng.exponential(scatter_s)
        return clock.now

    def sleep(seconds):
        clock.now += max(seconds, tick_s)

    monkeypatch.setattr(time, "sleep", sleep)
    assert [vsync_period_s(flip) for _ in range(30)] == [None] * 30
