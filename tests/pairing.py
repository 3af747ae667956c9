"""Runs on the simulated bench, checked against what the light really showed."""

import zlib
from dataclasses import dataclass

import numpy as np

from cgi_rig.acquisition.devices import open_devices
from cgi_rig.acquisition.loop import record
from cgi_rig.acquisition.presenter import draw
from cgi_rig.patterns import operator_for
from cgi_rig.store import Run, open_run


@dataclass
class Checked:
    run: Run
    mispaired: int
    worst_error: float  # among valid readings, in units of their stated noise

    @property
    def rate_hz(self):
        return self.run.valid.sum() / self.run.rig_seconds


def acquire_and_check(path, rig, patterns):
    """A valid reading is mispaired if other frames than its own were lit when it was taken."""
    starts_s, lit = [], []

    def witness(start_s, frame):
        starts_s.append(start_s)
        lit.append(zlib.crc32(frame))

    with open_devices(rig, patterns.image_shape, witness) as devices:
        record(path, rig, devices, patterns)
    run = open_run(path)
    valid = run.patterns.select(run.valid)
    true_s = run.times_s[run.valid] / (1 + rig.simulator.clock_ppm * 1e-6)
    refreshes = np.searchsorted(starts_s, true_s) - 1
    black = zlib.crc32(draw(valid, -1, 1.0))

    mispaired = 0
    for row, refresh in enumerate(refreshes):
        wrong = lit[refresh] != zlib.crc32(draw(valid, 2 * row, 1.0))
        if valid.paired:
            inverse = zlib.crc32(draw(valid, 2 * row + 1, 1.0))
            after = lit[refresh + 1 : refresh + 3]
            wrong |= after[0] != inverse and after != [black, inverse]
        mispaired += wrong
    return Checked(run, mispaired, _worst_error(run, valid))


def _worst_error(run, valid):
    expected = operator_for(valid).forward(run.truth.ravel())
    buckets = run.buckets[run.valid]
    gain = expected @ buckets / (expected @ expected)
    return float(np.max(np.abs(buckets - gain * expected) / run.noise[run.valid]))
