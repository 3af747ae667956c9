"""Adaptive patterns through the simulated bench, and what the window costs a run in real time."""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from rich.table import Table
from threadpoolctl import threadpool_limits

import cgi_rig
from cgi_rig.patterns.design import next_patterns
from cgi_rig.solvers.checks.metrics import in_units_of, psnr
from cgi_rig.view.window.launcher import LiveWindow
from scripts.benchmarks.timing import timed
from tests.stand_ins.screen import virtual_screen

BENCHES = {"quiet": {"flicker": 0.0002}, "default": {}, "noisy": {"flicker": 0.01}}


def adaptive(scenes):
    def score(folder, scene, family, settings):
        Image.fromarray(scene.astype(np.float32)).save(picture := Path(folder, "scene.tiff"))
        rig, path = cgi_rig.simulated_rig(scene=str(picture), **settings), Path(folder, "run")
        run = cgi_rig.acquire(path, rig, cgi_rig.make_patterns(family, 64, 500))
        decibels = psnr(in_units_of(run.truth, cgi_rig.reconstruct(run).image), run.truth)
        path.unlink()
        return decibels

    families = "walsh", "designed", "adaptive"
    table = Table("Bench", *families, "Least gain", title="Mean PSNR from 500 patterns")
    for name, settings in BENCHES.items():
        with tempfile.TemporaryDirectory() as folder:
            scores = np.array([[score(folder, s, f, settings) for s in scenes] for f in families])
        least = np.min(scores[2] - scores[0])
        table.add_row(name, *(f"{db:.2f}" for db in scores.mean(axis=1)), f"{least:+.2f}")
    return table


def design(_):
    table = Table("Size", "Patterns", "Design", "Showing", title="The last batch, on one core")
    for side, count in (8, 8), (64, 500), (64, 2000), (128, 2000), (128, 4000):
        rng, batch = np.random.default_rng(0), count // 8
        earlier, image = rng.random((count - batch, side, side)) > 0.5, rng.random((side, side))
        with threadpool_limits(1):
            seconds = timed(next_patterns, earlier, batch, image)[1]
        if side > 8:  # the first only loads the kernel
            table.add_row(f"{side}×{side}", str(count), f"{seconds:.2f} s", f"{batch / 60:.1f} s")
    return table


def window(_):
    columns = "Patterns", "Window", "Frames", "Late", "Readings a second"
    table = Table(*columns, title="1200 patterns of 64×64 in real time")
    for family, shown in ("random", False), ("random", True), ("adaptive", True):
        with (
            tempfile.TemporaryDirectory() as folder,
            virtual_screen(Path(folder), 1366, 768) as screen,
        ):
            os.environ["DISPLAY"], path = screen.display, Path(folder, "run")
            rig, patterns = (
                cgi_rig.simulated_rig(realtime=True),
                cgi_rig.make_patterns(family, 64, 1200),
            )
            with LiveWindow(path, "learned", None) as opened:
                opened.wait_until_open()
                if not shown:
                    opened.process.kill()
                run = cgi_rig.acquire(path, rig, patterns)
            vitals, rate_hz = run.header.vitals, run.summary()["readings_per_second"]
        figures = vitals.frames, vitals.late_flips, f"{rate_hz:.1f}"
        table.add_row(family, "open" if shown else "none", *map(str, figures))
    return table


SECTIONS = adaptive, design, window
