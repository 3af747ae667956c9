"""Scenes and readings, for the tests and the benchmark."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from cgi_drivers.simulated.scenes import load_scene
from cgi_rig.patterns import make_patterns
from cgi_rig.sweeps.subjects import stretched, sweep_patterns

DATA = Path(__file__).parents[2] / "shared" / "data"

# Name: family, count, signal-to-noise ratio in dB.
CASES = {
    "R500": ("random", 500, 30),
    "R1000": ("random", 1000, 30),
    "R1000n": ("random", 1000, 15),
    "H500": ("walsh", 500, 30),
    "H1000": ("walsh", 1000, 30),
}


@dataclass(frozen=True)
class Case:
    patterns: np.ndarray
    buckets: np.ndarray
    truth: np.ndarray
    noise_std: float


def as_scene(picture, shape=(64, 64)):
    return stretched(picture, shape)


def built_in(name="cells", shape=(64, 64)):
    return as_scene(load_scene(name), shape)


def scenes_in(folder, shape=(64, 64)):
    scenes = []
    for path in sorted(folder.glob("*.png")):
        with Image.open(path) as picture:
            scenes.append(as_scene(picture, shape))
    return scenes


def measure(truth, family, count, snr_db, seed=0, **options):
    rng = np.random.default_rng(seed)
    if family == "random":
        patterns = rng.integers(0, 2, (count, *truth.shape)).astype(np.float32)
    else:
        patterns = np.asarray(make_patterns(family, truth.shape, count, **options))
    noise_std = np.linalg.norm(truth) / 2 * 10 ** (-snr_db / 20)
    buckets = np.einsum("mhw,hw->m", patterns, truth) + noise_std * rng.standard_normal(count)
    return Case(patterns, buckets, truth, noise_std)


def benchmark_cases(name, scenes):
    return [measure(scene, *CASES[name], seed=k) for k, scene in enumerate(scenes)]


def spoil(buckets, fault, rng):
    """Readings with an offset, 10% drift and 3% outliers, and the rows of those."""
    count = len(buckets)
    rows = 1 + rng.choice(count - 1, 3 * count // 100, replace=False)
    dirty = buckets * np.linspace(1.05, 0.95, count)
    spikes = rng.choice([-1, 1], len(rows)) * rng.uniform(3, 10, len(rows)) * buckets[1:].std()
    dirty[rows] = 0 if fault == "dropouts" else dirty[rows] + spikes
    return dirty + 2 * buckets.mean(), rows


def text_scene(shape=(64, 64)):
    picture = Image.new("L", (512, 512))
    ImageDraw.Draw(picture).text(
        (20, 30), "Ghost\nimage\n42 px", 255, font_size=150, stroke_width=3
    )
    return as_scene(picture, shape)


def unlike_the_benchmark():
    """Other objects, sizes and families: name, scene, family and count."""
    return [
        ("binary mask", built_in("double-slit").round(), "random", 400),
        ("binary mask", built_in("chart").round(), "walsh", 1000),
        ("text", text_scene(), "random", 1000),
        ("text", text_scene(), "walsh", 1000),
        ("cells", built_in(), "speckle", 1000),
        ("cells", built_in(), "fourier", 700),
        ("32×32", built_in("cells", (32, 32)), "random", 400),
        ("128×128", built_in("chart", (128, 128)), "random", 2000),
        ("128×128", built_in("cells", (128, 128)), "walsh", 2000),
        ("37×90", built_in("letter", (37, 90)), "random", 700),
        ("24×24", built_in("cells", (24, 24)), "random", 1500),
    ]


def gaussian_case(truth, count, seed=0, snr_db=np.inf):
    """A Gaussian matrix with unit columns, as in Wu et al."""
    patterns = np.asarray(sweep_patterns("gaussian", truth.shape, count, seed), float)
    noise_std = np.linalg.norm(truth) / np.sqrt(count) * 10 ** (-snr_db / 20)
    noise = noise_std * np.random.default_rng([seed, 1]).standard_normal(count)
    return Case(patterns, np.tensordot(patterns, truth) + noise, truth, noise_std)


def _cluster(*boxes):
    scene = np.zeros((16, 16))
    for top, bottom, left, right in boxes:
        scene[top:bottom, left:right] = 1
    return scene


# Each has 32 lit pixels.
CLUSTERS = {
    "C": _cluster((4, 12, 4, 6), (4, 6, 6, 10), (10, 12, 6, 10)),
    "L": _cluster((2, 12, 3, 5), (10, 12, 5, 11)),
    "T": _cluster((3, 5, 3, 13), (5, 11, 7, 9)),
    "slits": _cluster((4, 12, 4, 6), (4, 12, 10, 12)),
    "squares": _cluster((1, 5, 2, 6), (10, 14, 9, 13)),
}
