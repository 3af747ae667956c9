"""The pyglet projector on a virtual screen, read back pixel for pixel."""

import os
import subprocess
import sys
import time
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgi_drivers import DeviceError, planes, screens
from cgi_drivers.pyglet_projector import open_pyglet
from cgi_drivers.settings import PygletSettings
from tests.stand_ins.screen import as_on_macos, as_on_windows, monitor, plug_in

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


def test_on_wide_pixels_each_pattern_pixel_gets_twice_the_rows(screen):
    expected = np.zeros((200, 320), np.uint8)
    expected[10:190, 134:185] = np.kron(FRAME, np.ones((6, 3), np.uint8))
    with opened(pixel_aspect=2) as projector:
        projector.show(FRAME)
        assert np.array_equal(screen.pixels()[..., 0], expected)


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


def measure(projector, flips_hz, *, waits=True):
    """The virtual screen has no vsync, so time is made up: a flip is slow, or waits for a tick."""
    clock, period_s = [0.0], 1 / flips_hz

    def flip():
        clock[0] = (clock[0] // period_s + 1) * period_s + 1e-9 if waits else clock[0] + period_s

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "perf_counter", lambda: clock[0])
        patch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
        patch.setattr(projector._window, "flip", flip)
        projector.measure_period(screens.choose_screen(None))
    return projector.vsync, pytest.approx(1 / projector.period_s)


def test_vsync_is_measured_and_not_assumed(screen):
    with opened() as projector:
        assert not projector.vsync
        assert measure(projector, 75, waits=False) == (False, 60)
        assert measure(projector, 75) == (True, 75)


@pytest.mark.parametrize("other_hz", [75, 120, 144])
def test_flips_paced_by_another_monitor_are_not_vsync(screen, monkeypatch, caplog, other_hz):
    plug_in(monkeypatch, before=[monitor(other_hz)], rate_hz=59.94)
    with opened() as projector:
        assert measure(projector, other_hz) == (False, 59.94)
    assert f"{other_hz} Hz, but the projector's screen runs at 59.94 Hz" in caplog.text
    assert "waits for screen 0 (2560×1440" in caplog.text


def test_a_pace_that_no_screen_has_is_not_blamed_on_one(screen, monkeypatch, caplog):
    plug_in(monkeypatch, before=[monitor(144)], rate_hz=60)
    with opened() as projector:
        assert measure(projector, 30) == (False, 60)
    assert "frame rate limit" in caplog.text


@pytest.mark.parametrize(("stated_hz", "true_hz"), [(59, 59.94), (60, 59.94), (23, 23.976)])
def test_a_rounded_rate_is_the_screens_own(screen, monkeypatch, caplog, stated_hz, true_hz):
    plug_in(monkeypatch, before=[monitor(144)], rate_hz=stated_hz)
    with opened() as projector:
        assert measure(projector, true_hz) == (True, true_hz)
    assert "Flips come" not in caplog.text


@pytest.mark.parametrize("scale", [1, 2])
def test_on_macos_the_window_covers_its_screen_and_gives_it_back(screen, monkeypatch, scale):
    frame = np.random.default_rng(0).integers(0, 256, (200, 320), dtype=np.uint8)
    display = as_on_macos(monkeypatch, scale)
    with opened(frame.shape) as projector:
        projector.show(frame)
        assert np.array_equal(screen.pixels()[..., 0], frame)
        assert display.captured
    assert not display.captured


def test_on_windows_the_window_is_topmost_and_off_the_main_screen(screen, monkeypatch):
    plug_in(monkeypatch, after=[monitor(primary=True)])
    calls = as_on_windows(monkeypatch)
    with opened() as projector:
        projector.show(FRAME)
        assert screen.pixels().max() == FRAME.max()
    assert calls == [(77, -1, 0, 0, 0, 0, 3)]
    assert screens.choose_screen(1).is_primary
    assert screens.likely_projector([monitor(primary=True)]) == 0


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("window/cocoa/__init__.py", ["self._nswindow = ", "self.context.update_geometry()"]),
        ("display/cocoa.py", ["def get_nsscreen(", "def release_display(", "def get_scale("]),
        ("window/win32/__init__.py", ["self._hwnd = "]),
        ("display/win32.py", ["def is_primary("]),
        ("libs/win32/__init__.py", ["_user32.SetWindowPos.argtypes"]),
        ("libs/win32/constants.py", ["HWND_TOPMOST = -1", "SWP_NOSIZE = 1", "SWP_NOMOVE = 2"]),
    ],
)
def test_pyglet_still_has_what_the_stand_ins_for_other_systems_assume(module, names):
    source = (files("pyglet") / module).read_text(encoding="utf-8")
    assert [name for name in names if name not in source] == []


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
        ({"shape": (128, 128), "pixel_aspect": 2}, "do not fit.*with pixel_aspect = 2"),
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
