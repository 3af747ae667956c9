"""Scenes and readings, for the tests and the benchmark."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from cgi_drivers.simulated.scenes import load_scene
from cgi_rig.patterns import make_patterns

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
    values = np.asarray(picture.convert("F").resize(shape[::-1], Image.Resampling.BOX), float)
    return (values - values.min()) / np.ptp(values)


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
