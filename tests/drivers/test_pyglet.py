"""The pyglet projector on a virtual screen, read back pixel for pixel."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgi_drivers import DeviceError, planes
from cgi_drivers.pyglet_projector import open_pyglet
from cgi_drivers.settings import PygletSettings

FRAME = np.random.default_rng(0).integers(0, 256, (30, 17), dtype=np.uint8)


def opened(shape=FRAME.shape, patch=False, **settings):
    return open_pyglet(PygletSettings(kind="pyglet", **settings), shape, patch=patch)


@pytest.mark.parametrize(
    ("settings", "scale", "top", "left", "axes"),
    [
        ({}, 6, 10, 109, ()),
        ({"flip_x": True}, 6, 10, 109, (1,)),
        ({"flip_y": True, "region": (200, 50, 60, 121)}, 3, 65, 204, (0,)),
        ({"region": (303, 170, 17, 30)}, 1, 170, 303, ()),
    ],
)
def test_the_whole_screen_is_as_expected(screen, settings, scale, top, left, axes):
    expected = np.zeros((200, 320, 3), np.uint8)
    enlarged = np.kron(np.flip(FRAME, axes), np.ones((scale, scale), np.uint8))
    expected[top : top + 30 * scale, left : left + 17 * scale] = enlarged[..., None]
    with opened(**settings) as projector:
        projector.show(FRAME)
        assert np.array_equal(screen.pixels(), expected)


def test_the_patch_lights_the_corner_and_nothing_else(screen):
    with opened(patch=True, patch_px=40) as projector:
        projector.show(0 * FRAME, patch=True)
        assert screen.pixels().sum() == screen.pixels()[:40, :40].sum() == 40 * 40 * 3 * 255
        projector.show(0 * FRAME)
        assert not screen.pixels().any()


def test_each_bit_plane_lands_in_its_bit_of_the_screen(screen):
    patterns = np.random.default_rng(0).integers(0, 2, (24, 200, 320), dtype=np.uint8)
    with opened((200, 320)) as projector:
        projector.show(planes.pack(patterns, planes.parse_order("GRB")))
        red, green, blue = np.moveaxis(screen.pixels(), 2, 0)
    seen = [colour >> bit & 1 for colour in (green, red, blue) for bit in range(8)]
    assert np.array_equal(seen, patterns)


@given(st.permutations(range(24)))
def test_any_plane_order_can_be_written_down(order):
    assert planes.parse_order(planes.order_text(order)) == tuple(order)


def test_vsync_is_measured_and_not_assumed(screen, monkeypatch):
    """The virtual screen has none, so time is made up: drawing is slow, with or without it."""
    with opened() as projector:
        assert not projector.vsync
        clock = [0.0]
        monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
        monkeypatch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
        monkeypatch.setattr(projector._window, "flip", lambda: time.sleep(1 / 75))
        projector.measure_period(60)
        assert (projector.vsync, projector.period_s) == (False, 1 / 60)
        monkeypatch.setattr(
            projector._window,
            "flip",
            lambda: time.sleep(1 / 75 - (clock[0] + 1e-9) % (1 / 75) + 1e-9),
        )
        projector.measure_period(60)
        assert (projector.vsync, projector.period_s) == (True, pytest.approx(1 / 75))
        monkeypatch.undo()


def test_escape_is_reported_and_leaves_the_window_up(screen):
    with opened() as projector:
        screen.press("Escape")
        for _ in range(200):
            projector.show(
                FRAME, not_before_s=0 if projector.escaped else time.perf_counter() + 0.01
            )
        assert projector.escaped
        assert screen.pixels().max() == FRAME.max()


def test_the_screen_goes_black_before_the_window_closes(screen, monkeypatch):
    last = []

    def fail():
        with opened() as projector:
            close = projector._window.close
            monkeypatch.setattr(
                projector._window, "close", lambda: (last.append(screen.pixels()), close())
            )
            projector.show(FRAME)
            raise DeviceError("the card failed")

    with pytest.raises(DeviceError, match="the card failed"):
        fail()
    assert not last[0].any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"screen": 3}, r"no screen 3 \(0 is 320×200"),
        ({"shape": (256, 256)}, "do not fit"),
        ({"region": (300, 0, 50, 50)}, "beyond the screen"),
        ({"patch": True, "patch_px": 120}, "would lie on the patterns"),
    ],
)
def test_what_does_not_fit_the_screen_is_refused(screen, settings, message):
    with pytest.raises(DeviceError, match=message), opened(**settings):
        pass


def test_without_a_display_the_command_says_so(tmp_path):
    rig = '[projector]\nkind = "pyglet"\n[detector]\nkind = "nidaq"\nchannel = "Dev1/ai0"'
    (tmp_path / "rig.toml").write_text(rig)
    command = [sys.executable, "-m", "cgi_rig", "acquire", "run.cgirun"]
    environment = {**os.environ, "DISPLAY": ""}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: There is no display")
