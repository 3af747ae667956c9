"""A lab's own devices, with as little as the manual asks for."""

import queue
import time

import numpy as np

SCENE = np.random.default_rng(0).random((8, 8))


def volts(frame):
    down, across = (len(SCENE) * np.arange(side) // side for side in frame.shape)
    weights = SCENE[np.ix_(down, across)]
    return 0.1 + 2 * np.vdot(frame / 255, weights) / weights.sum()


class VirtualBench:
    """Both devices. Samples come `lot` at a time, and light is two refreshes late."""

    rate_hz, virtual = 6000, True

    def __init__(self, lot=250):
        self.lot, self.flips, self.samples, self.lots = lot, 0, np.full(200, 0.1), queue.Queue()
        self.rng, self.sent = np.random.default_rng(1), 0

    def show(self, frame, not_before_s):
        self.samples = np.append(self.samples, self.rng.normal(volts(frame), 1e-3, 100))
        while self.sent + self.lot <= 100 * self.flips:
            self.sent += self.lot
            self.lots.put((self.samples[: self.lot], self.sent / self.rate_hz))
            self.samples = self.samples[self.lot :]
        self.flips += 1
        return (self.flips - 1) / 60

    def read(self):
        try:
            return self.lots.get(timeout=0.005)
        except queue.Empty:
            return None


class Modulator:
    """In real time, with no refresh to wait for, and with a meter behind it."""

    unit, light = "mW", 0.1

    def show(self, frame, not_before_s):
        time.sleep(max(0, not_before_s - time.perf_counter()))
        self.light = volts(frame)
        return time.perf_counter()

    def measure(self):
        time.sleep(0.004)
        return self.light


def assert_right(run, least):
    assert run.valid.sum() >= least
    expected = 2 * np.tensordot(run.patterns[run.valid], SCENE) / SCENE.sum()
    assert np.abs(run.buckets[run.valid] - expected).max() < 0.005
