"""Runs that are killed at random moments, and resumed with another lamp and lag each time."""

import queue
import time
from dataclasses import dataclass

import numpy as np

import cgi_rig
from cgi_rig import acquire, resume
from cgi_rig.processes.child import Child
from cgi_rig.rig.devices import open_devices
from tests.pairing import worst_error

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


def record_segment(_, path, rig, patterns):
    """In a child process. What it reports as stored goes to a file, where a kill leaves it."""

    def report(progress):
        with path.with_suffix(".reported").open("a") as file:
            print(progress.valid + progress.invalid, file=file)

    with open_devices(rig, patterns.image_shape):  # it is not the imports that are to be killed
        yield True
    if path.exists():
        resume(path, rig, on_progress=report)
    else:
        acquire(path, rig, patterns, on_progress=report)
    yield True


def kill_until_finished(path, seed, longest_s=0.35):
    rng, (family, options) = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    mode = "trigger" if seed % 4 == 3 else "markers"
    patterns = cgi_rig.make_patterns(family, 16, 8000 if mode == "trigger" else 900, **options)
    kills, lost, before = 0, 0, np.empty(0)
    (log := path.with_suffix(".reported")).touch()
    while not (path.exists() and cgi_rig.open_run(path).finished):
        heard, rig = queue.Queue(), bench(rng.integers(1 << 30), mode)
        with Child(record_segment, (path, rig, patterns), heard.put, niceness=0) as child:
            assert heard.get(), child.why_it_ended()
            # The longer it takes, the longer it is left alone, so that a slow computer ends too.
            time.sleep(rng.uniform(0, longest_s * (1 + kills / 5)))
            assert child.running or heard.queue[0], child.why_it_ended()
        kills += not heard.get()
        reported = max(map(int, log.read_text().split()), default=0)
        buckets = cgi_rig.open_run(path).buckets if path.exists() else np.empty(0)
        lost += max(reported - len(buckets), 0) + np.sum(buckets[: len(before)] != before)
        before = buckets
    run = cgi_rig.open_run(path)
    assert np.array_equal(np.sort(run.pattern_ids[run.valid]), np.sort(patterns.rows))
    return Outcome(kills, int(lost), worst_error(run))
