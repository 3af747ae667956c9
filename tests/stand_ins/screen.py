"""A virtual X screen whose pixels can be read, and a photodiode that looks at it."""

import os
import shutil
import struct
import subprocess
import threading
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest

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
