"""Runs on an independent physical model of benches, scored against its scene.

The model is a folder with `world.py` and `devices.py`, which must be on the import path.
"""

import importlib
from dataclasses import dataclass

import numpy as np
from PIL import Image
from skimage import data

import cgi_rig
from cgi_rig.store import Run

SIDE = 32
_VARIED = (
    "rise_ms",
    "fall_ms",
    "flicker",
    "highpass_hz",
    "bandwidth_hz",
    "hum",
    "white_v",
    "noise",
)


def photograph(side=SIDE):
    return np.asarray(Image.fromarray(data.camera()).convert("F").resize((side, side), Image.BOX))


def bench(name, seed, scene, **changes):
    """Seed 0 gives the preset itself, and any other figures drawn around it."""
    world, rng = importlib.import_module("world"), np.random.default_rng([seed, 77])
    spec = world.Bench(name, scene).spec
    if seed:
        changes = {
            **{key: getattr(spec, key) * rng.uniform(0.75, 1.25) for key in _VARIED},
            "lag_frames": rng.uniform(1, 4),
            "pwm_hz": spec.pwm_hz * rng.uniform(0.97, 1.03),
            "hum_hz": spec.hum_hz + rng.uniform(-0.08, 0.08),
            "clock_ppm": spec.clock_ppm * rng.uniform(-1.5, 1.5),
            "scan": spec.scan * rng.uniform(0.95, 1.03),
            "duty": rng.uniform(0.5, 0.75),
        } | changes
    return world.Bench(name, scene, seed, **changes)


def rig_on(model):
    devices = importlib.import_module("devices").WorldDevices(model)
    return cgi_rig.custom_rig(devices, devices, virtual=True)


@dataclass
class Scored:
    run: Run
    rate_hz: float  # lead-in included
    error: float  # over the spread of the ideal readings
    over_stated: float  # the true noise over the stated one
    sigmas: np.ndarray


def misses(ideal, buckets):
    """After the best gain and offset, in the unit of the buckets; and that gain."""
    gain, offset = np.polyfit(ideal, buckets, 1)
    return buckets - gain * ideal - offset, gain


def acquire_and_score(path, model, patterns):
    run = cgi_rig.acquire(path, rig_on(model), patterns)
    shown = run.patterns.select(run.valid)
    ideal = cgi_rig.operator(shown) @ model.scene[..., 0].ravel()
    partly = ideal < 0.999 * model.scene[..., 0].sum()
    missed, gain = misses(ideal[partly], run.buckets[run.valid][partly])
    noise = run.noise[run.valid][partly]
    return Scored(
        run,
        run.valid.sum() / model.now,
        missed.std() / (gain * ideal[partly].std()),
        missed.std() / np.sqrt(np.mean(noise**2)),
        missed / noise,
    )


def floor(model, pairs, hold=1):
    """The error of a plain mean over aligned refreshes: one, or all but a frame's first."""
    world, signs = importlib.import_module("world"), np.asarray(pairs)[1:]
    frames = np.stack([signs > 0, signs < 0], axis=1).reshape(-1, *signs.shape[1:])
    frames = [*np.repeat(frames, hold, axis=0), *[frames[0] * 0] * 8]
    samples = np.concatenate([model.samples_until(model.flip(world.rgb(f))) for f in frames])
    first = model.shown.index(0) + model.spec.lag_frames % 1
    edges = first + hold * np.arange(2 * len(signs))[:, None] + [hold > 1, hold]
    edges *= model.period * model.spec.rate_hz * (1 + model.spec.clock_ppm * 1e-6)
    area = np.interp(edges + 0.5, np.arange(len(samples) + 1), np.append(0, np.cumsum(samples)))
    levels, ideal = np.diff(area)[:, 0], np.tensordot(signs, model.scene[..., 0])
    missed, gain = misses(ideal, levels[::2] - levels[1::2])
    return missed.std() / abs(gain * ideal.std())
