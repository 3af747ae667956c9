"""The acquisition, on the simulated bench and a virtual screen."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from rich.table import Table

import cgi_rig
from cgi_drivers.pyglet_projector import open_pyglet
from cgi_drivers.settings import PygletSettings
from cgi_rig.acquisition.plan.painter import Painter
from scripts.benchmarks.timing import timed
from tests.stand_ins.screen import virtual_screen

ONE_PIX_HZ, SPAS_HZ = 16, 714  # their stated rates


def rates(_):
    columns = "Bench", "Readings", "A second", "Against its peer", "Simulated and recorded at"
    table = Table(*columns, title="Checked readings a second of rig time, at 60 Hz")
    for name, bench, count in (
        ("default", {}, 1000),
        ("default", {}, 20_000),
        ("no flicker", {"flicker": 0}, 1000),
        ("1% of frames repeat", {"repeat_rate": 0.01}, 5000),
        ("1% of frames slip unseen", {"drop_rate": 0.01}, 2000),
        ("patch", {"mode": "patch"}, 5000),
        ("patch, 1% slip unseen", {"mode": "patch", "drop_rate": 0.01}, 2000),
        ("no vsync", {"vsync": False}, 500),
        ("trigger", {"mode": "trigger"}, 1000),
        ("trigger", {"mode": "trigger"}, 50_000),
        ("trigger, 1% repeat", {"mode": "trigger", "repeat_rate": 0.01}, 20_000),
    ):
        rig, patterns = cgi_rig.simulated_rig(**bench), cgi_rig.make_patterns("random", 64, count)
        with tempfile.TemporaryDirectory() as folder:
            run, seconds = timed(cgi_rig.acquire, Path(folder, "run"), rig, patterns)
        rate, pace = count / run.rig_seconds, f"{run.rig_seconds / seconds:.0f}× real time"
        peer, peer_hz = ("SPAS", SPAS_HZ) if rig.sync.mode == "trigger" else ("ONE-PIX", ONE_PIX_HZ)
        table.add_row(name, str(count), f"{rate:.1f}", f"{rate / peer_hz:.1f}× {peer}", pace)
    return table


def recording(_):
    """The processor time of the recorder's thread, which synchronizes and commits."""
    table = Table("Mode", "Speed", "Run file", title="Synchronizer and run file, on one core")
    for mode, count in (("markers", 3000), ("trigger", 40_000)):
        rig, patterns, busy_s = (
            cgi_rig.simulated_rig(mode),
            cgi_rig.make_patterns("random", 64, count),
            [],
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run")
            run = cgi_rig.acquire(
                path, rig, patterns, on_progress=partial(note_thread_time, busy_s)
            )
            size = f"{path.stat().st_size / run.times_s.max() * 3600 / 1e9:.1f} GB an hour"
        table.add_row(mode, f"{run.rig_seconds / busy_s[-1]:.0f}× real time", size)
    return table


def note_thread_time(times_s, _):
    times_s.append(time.thread_time())


def drawing(_):
    """Our share leaves out filling the screen's pixels, which on a bench the graphics card does."""
    columns = (
        "Frame",
        "Making it",
        "Handing it to OpenGL",
        "Share of a 60 Hz frame",
        "With the flip",
    )
    table = Table(*columns, title="Drawing on a 1920×1080 virtual screen, with software OpenGL")
    with (
        tempfile.TemporaryDirectory() as folder,
        virtual_screen(Path(folder), 1920, 1080) as screen,
    ):
        os.environ["DISPLAY"] = screen.display
        for family, size, slots in (
            ("random", 64, 1),
            ("walsh", 512, 1),
            ("random", 64, 24),
            ("walsh", 256, 24),
            ("random", (1080, 1920), 1),
        ):
            painter = Painter(cgi_rig.make_patterns(family, size, 100), range(24))
            frames = [timed(painter.paint, 2 * np.arange(k, k + slots), 1.0) for k in range(60)]
            with open_pyglet(
                PygletSettings(kind="pyglet"), painter.patterns.image_shape
            ) as projector:
                shown_s = np.median([timed(projector.show, frame)[1] for frame, _ in frames])
                with (
                    mock.patch.object(projector._gl, "glBlitFramebuffer"),
                    mock.patch.object(projector._gl, "glClear"),
                ):
                    handed_s = np.median([timed(projector.draw, frame)[1] for frame, _ in frames])
            made_s = np.median([seconds for _, seconds in frames])
            times = (f"{1000 * seconds:.2f} ms" for seconds in (made_s, handed_s))
            name = f"{slots} × {family} {size}"
            table.add_row(
                name, *times, f"{60 * (made_s + handed_s):.1%}", f"{1000 * shown_s:.0f} ms"
            )
    return table


SECTIONS = rates, recording, drawing
