"""Kills at random moments, and an hour's memory: python -m scripts.stress_resume [KILLS]"""

import itertools
import sys
import tempfile
from pathlib import Path

import psutil

import cgi_rig
from tests.killing import kill_until_finished


def kills(wanted):
    outcomes = []
    for seed in itertools.count():
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(kill_until_finished(Path(folder, "run"), seed))
        if (done := sum(outcome.kills for outcome in outcomes)) >= wanted:
            break
    lost, worst = sum(o.lost for o in outcomes), max(o.worst_error for o in outcomes)
    print(f"{done} kills in {len(outcomes)} runs: {lost} readings lost; worst error {worst:.1f}σ")


def hour(mode, family):
    memory = {}

    def note(progress):
        memory.setdefault(
            int(progress.rig_seconds // 600), psutil.Process().memory_info().rss >> 20
        )

    patterns = cgi_rig.make_patterns(family, 64, 4096)
    with tempfile.TemporaryDirectory() as folder:
        path, rig = Path(folder, "run"), cgi_rig.simulated_rig(mode)
        cgi_rig.acquire(path, rig, patterns, continuous=True, until="1h", on_progress=note)
        size_gb = path.stat().st_size / 1e9
    print(f"{mode}, {family}: {size_gb:.2f} GB; MiB every ten minutes: {list(memory.values())}")


if __name__ == "__main__":
    kills(int(sys.argv[1]) if sys.argv[1:] else 200)
    hour("markers", "walsh")
    hour("trigger", "walsh")
