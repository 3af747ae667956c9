"""A virtual X screen whose pixels can be read, and a photodiode that looks at it."""

import os
import shutil
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from cgi_drivers import screens

WIDTH, HEIGHT = 320, 200


@dataclass
class Screen:
    display: str
    memory: np.ndarray

    def pixels(self):
        """A copy of the screen as (height, width, RGB)."""
        return np.array(self.memory[..., 2::-1])

    def press(self, key):
        environment = {**os.environ, "DISPLAY": self.display}
        subprocess.run(["xdotool", "key", key], env=environment, check=True)


@contextmanager
def virtual_screen(folder, width=WIDTH, height=HEIGHT):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb, xdotool and Mesa: see .ci/run")
    options = f"-displayfd 1 -screen 0 {width}x{height}x24 -nolisten tcp -nocursor -noreset -wr"
    command = ["Xvfb", *options.split(), "-fbdir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            display = f":{int(server.stdout.readline())}"
            dump = folder / "Xvfb_screen0"  # an XWD image: a header, a colour table, the pixels
            header = struct.unpack(">25I", dump.read_bytes()[:100])
            offset = header[0] + 12 * header[19]
            yield Screen(display, np.memmap(dump, np.uint8, "r", offset, (height, width, 4)))
        finally:
            server.terminate()


class Photodiode:
    """The light that a centred square of the screen sends through a scene, some time later."""

    def __init__(self, screen, scene, lag_s):
        scale = min(screen.memory.shape[:2]) // len(scene)
        top, left = ((side - scale * len(scene) + scale) // 2 for side in screen.memory.shape[:2])
        self._centres = screen.memory[top::scale, left::scale, 1][: len(scene), : len(scene)]
        self._volts_per_grey = 3.0 / 255 * scene / scene.sum()
        self._lag_s = lag_s
        self._history = deque([(0.0, 0.0)], maxlen=4000)
        self._rng = np.random.default_rng(0)
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch)

    def __enter__(self):
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._watcher.join()

    def __call__(self, times_s):
        changes_s, volts = np.array(self._history.copy()).T
        seen = volts[np.searchsorted(changes_s, np.asarray(times_s) - self._lag_s) - 1]
        return 0.05 + seen + self._rng.normal(0, 1e-3, np.shape(times_s))

    def _watch(self):
        while not self._done.wait(0.002):
            volts = float(np.vdot(self._centres, self._volts_per_grey))
            if volts != self._history[-1][1]:
                self._history.append((time.perf_counter(), volts))


def monitor(rate_hz=60.0, *, x=-2560, primary=True):
    """Another screen, as pyglet would list it. Nothing can be drawn on it."""
    mode = SimpleNamespace(rate=rate_hz)
    place = {"x": x, "y": 0, "width": 2560, "height": 1440}
    return SimpleNamespace(**place, is_primary=primary, get_mode=lambda: mode)


def plug_in(monkeypatch, before=(), after=(), rate_hz=0.0):
    """pyglet lists these beside the virtual screen, which is returned and states this rate."""
    (real,) = screens.list_screens()
    real.get_mode, real._is_primary = lambda: SimpleNamespace(rate=rate_hz), False
    monkeypatch.setattr(real.display, "get_screens", lambda: [*before, real, *after])
    return real


def as_on_windows(monkeypatch):
    """Returns the calls that user32's SetWindowPos gets. The numbers are those of winuser.h."""
    import pyglet.window

    calls = []
    user32 = SimpleNamespace(SetWindowPos=lambda *arguments: calls.append(arguments))
    constants = SimpleNamespace(HWND_TOPMOST=-1, SWP_NOSIZE=1, SWP_NOMOVE=2)
    monkeypatch.setitem(sys.modules, "pyglet.libs.win32", SimpleNamespace(_user32=user32))
    monkeypatch.setitem(sys.modules, "pyglet.libs.win32.constants", constants)
    monkeypatch.setattr(pyglet.window.Window, "_hwnd", 77, raising=False)
    monkeypatch.setattr(screens, "SYSTEM", "Windows")
    return calls


def as_on_macos(monkeypatch, scale):
    """The X window acts as pyglet's Cocoa one does. Returns the screen, with `captured` on it.

    Sizes are in points of `scale` pixels, and the window opens too high, as on a screen that is
    shorter than the main one.
    """
    screen = plug_in(monkeypatch)
    import pyglet.window
    from pyglet.libs.x11 import xlib

    screen.width, screen.height, screen.captured = WIDTH // scale, HEIGHT // scale, False
    screen.get_scale = lambda: float(scale)
    screen.get_nsscreen = lambda: SimpleNamespace(frame=lambda: (0, screen.width, screen.height))
    screen.release_display = lambda: setattr(screen, "captured", False)

    class CocoaWindow(pyglet.window.Window):
        def __init__(self, **options):
            super().__init__(**options)
            screen.captured = True
            self._nswindow = SimpleNamespace(setFrame_display_=self._set_frame)
            self.context.update_geometry = lambda: xlib.XSync(self._x_display, False)
            self._set_frame((-30, screen.width, screen.height), True)

        def _set_frame(self, frame, _):
            top, *points = frame
            per_point = 1 if pyglet.options["dpi_scaling"] == "real" else scale
            size = self._width, self._height = [side * per_point for side in points]
            xlib.XMoveResizeWindow(self._x_display, self._window, 0, top, *size)
            xlib.XResizeWindow(self._x_display, self._view, *size)

    monkeypatch.setattr(pyglet.window, "Window", CocoaWindow)
    monkeypatch.setattr(screens, "SYSTEM", "Darwin")
    return screen
