"""Runs that are killed at random moments, and resumed with another lamp and lag each time."""

import multiprocessing
import time
from dataclasses import dataclass

import numpy as np

import cgi_rig
from tests.pairing import worst_error

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["cgi_rig.experiment", "cgi_drivers.simulated.devices", __name__])
FAMILIES = [("random", {}), ("walsh", {"pairs": True}), ("speckle", {"dither": True})]


@dataclass
class Outcome:
    kills: int
    lost: int
    worst_error: float  # among valid readings, in units of their stated noise


def bench(seed, mode):
    rng = np.random.default_rng(seed)
    changed = {"light_v": rng.uniform(2, 6), "lag_ms": rng.uniform(20, 90), "seed": int(seed)}
    return cgi_rig.simulated_rig(mode, flicker=0.0, hum_v=0.0, repeat_rate=0.003, **changed)


def record_segment(path, rig, patterns, pipe):
    def report(progress):
        pipe.send(progress.valid + progress.invalid)

    pipe.send(0)
    if path.exists():
        cgi_rig.resume(path, rig, on_progress=report)
    else:
        cgi_rig.acquire(path, rig, patterns, on_progress=report)


def kill_until_finished(path, seed, longest_s=0.35):
    rng, (family, options) = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    mode = "trigger" if seed % 4 == 3 else "markers"
    patterns = cgi_rig.make_patterns(family, 16, 8000 if mode == "trigger" else 900, **options)
    kills, lost, before = 0, 0, np.empty(0)
    while not (path.exists() and cgi_rig.open_run(path).finished):
        ours, theirs = PROCESSES.Pipe(duplex=False)
        rig = bench(rng.integers(1 << 30), mode)
        process = PROCESSES.Process(target=record_segment, args=(path, rig, patterns, theirs))
        process.start()
        reported = ours.recv()
        # The longer it takes, the longer it is left alone, so that a slow computer ends too.
        time.sleep(rng.uniform(0, longest_s * (1 + kills / 5)))
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        kills += process.exitcode == -9
        while ours.poll():
            reported = ours.recv()
        buckets = cgi_rig.open_run(path).buckets if path.exists() else np.empty(0)
        lost += max(reported - len(buckets), 0) + np.sum(buckets[: len(before)] != before)
        before = buckets
    run = cgi_rig.open_run(path)
    assert np.array_equal(np.sort(run.pattern_ids[run.valid]), np.sort(patterns.rows))
    return Outcome(kills, int(lost), worst_error(run))
