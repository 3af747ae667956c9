"""Runs on the simulated bench, checked against what the light really showed."""

from dataclasses import dataclass, replace
from unittest import mock

import numpy as np

from cgi_drivers.planes import parse_order
from cgi_rig.acquisition.run.loop import Experiment, record
from cgi_rig.acquisition.sync.judge import Judge
from cgi_rig.patterns import operator_for
from cgi_rig.rig.devices import open_devices
from cgi_rig.store import Run, open_run


@dataclass
class Checked:
    run: Run
    mispaired: int | None
    worst_error: float  # among valid readings, in units of their stated noise

    @property
    def rate_hz(self):
        return self.run.valid.sum() / self.run.rig_seconds


def acquire_and_check(path, rig, patterns):
    """A valid reading is mispaired if a frame lit when it was taken gave other light."""
    starts_s, lit, read_s = [], [], []

    def on_light(start_s, frame):
        shown = [frame > 0]  # dimmed or not
        if rig.sync.mode == "trigger":
            bits = np.unpackbits(np.atleast_3d(frame) * np.ones(3, "u1"), axis=2, bitorder="little")
            shown = np.moveaxis(bits, 2, 0)[list(parse_order(rig.simulator.plane_order))]
        slot_s = 0.98 / rig.simulator.refresh_hz / len(shown)
        starts_s.extend(start_s + slot_s * np.arange(len(shown)))
        lit.extend(np.tensordot(shown, devices.truth, 2))

    def readings(judge, measured, *rest, original=Judge.readings):
        read_s.append(measured.levels.slots.centres_s[measured.block.places])
        return original(judge, measured, *rest)

    with (
        open_devices(rig, patterns.image_shape, on_light) as devices,
        mock.patch.object(Judge, "readings", readings),
    ):
        record(Experiment(path, rig, patterns), devices)
    run = open_run(path)
    if not patterns.source.binary:  # what greys were drawn depends on the gamma that was found
        return Checked(run, None, worst_error(run))
    true_s = np.concatenate(read_s)[run.valid] / (1 + rig.simulator.clock_ppm * 1e-6)
    seen = np.array(lit)[np.searchsorted(starts_s, true_s) - 1]
    valid = replace(run.patterns.select(run.valid), off=0, on=1)
    light = operator_for(valid).forward(run.truth.ravel())
    wanted = np.column_stack([light, run.truth.sum() - light])[:, : seen.shape[1]]
    right = np.isclose(seen, wanted, rtol=0, atol=1e-9 * run.truth.sum()).all(axis=1)
    return Checked(run, int(np.sum(~right)), worst_error(run))


def worst_error(run):
    expected = operator_for(run.patterns.select(run.valid)).forward(run.truth.ravel())
    buckets = run.buckets[run.valid]
    gain = expected @ buckets / (expected @ expected)
    return float(np.max(np.abs(buckets - gain * expected) / run.noise[run.valid]))


def faulty_bench(rng, *, unseen_slips):
    """Simulator settings from all over the range that the synchronizer has to cope with."""

    def rate():
        return float(0.02 * rng.choice([1, 0.1 ** rng.uniform(0, 1.5)], p=[0.2, 0.8]))

    return {
        "seed": int(rng.integers(1 << 30)),
        "scene": str(rng.choice(["cells", "chart", "letter", "double-slit"])),
        "light_v": float(rng.choice([0.1, 1.0, 5.0])),
        "refresh_hz": float(rng.choice([50, 59.94, 60, 75, 100, 120, 144])),
        "lag_ms": rng.uniform(0, 120),
        "clock_ppm": rng.uniform(-100, 100),
        "duty": float(rng.choice([0.8, 0.94, 1.0])),
        "drift": rng.uniform(0, 0.2),
        "hum_v": rng.uniform(0, 0.1),
        "mains_hz": float(rng.choice([50, 60]) + rng.uniform(-0.05, 0.05)),
        "repeat_rate": rate() * (rng.random() < 0.7),
        "spike_rate": rate() * (rng.random() < 0.7),
        "drop_rate": rate() * unseen_slips,
    }
