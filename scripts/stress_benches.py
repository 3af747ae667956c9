"""Rate and error on an independent model of benches: python -m scripts.stress_benches FOLDER

The folder has the model's `world.py` and `devices.py`. Every run has figures of its own, drawn
around those of its kind of bench.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import cgi_rig
from cgi_rig.patterns import Patterns
from tests import independent

MIRRORS = ("led", "dlp", "pico")
CHANGES = (
    *("freerun", "queued", "jitter", "desktop", "10k", "250k"),
    *("inverted", "ac5", "ac20", "slow", "hum", "hum120"),
)
OTHERS = ("3lcd", "lcd", "lcd220", "lcd240", "oled", "led+arduino")
GOOD_ERROR = 0.03
RUN_READINGS = 10_000


def scored(name: str, seed: int, patterns: Patterns) -> independent.Scored:
    with tempfile.TemporaryDirectory() as folder:
        model = independent.bench(name, seed, independent.photograph())
        return independent.acquire_and_score(Path(folder, "run"), model, patterns)


def floor(name: str, seed: int, pairs: Patterns) -> float:
    """That of the same display at the same sampling rate."""
    scene, slow_card = independent.photograph(), "arduino" in name
    rate_hz = independent.bench(name, seed, scene).spec.rate_hz
    plain = independent.bench(
        name if slow_card else name.split("+")[0], seed, scene, rate_hz=rate_hz
    )
    return float(independent.floor(plain, pairs, 6 if slow_card else 1))


def benches(seeds: range, only: str) -> Table:
    table = Table("Bench", "Pairs a second", "Error", "Over the floor", "Over the stated noise")
    pairs = cgi_rig.make_patterns("walsh", independent.SIDE, 600, pairs=True)
    mirrors = [name + change for name in MIRRORS for change in ("", *(f"+{c}" for c in CHANGES))]
    for name in (name for name in (*mirrors, *OTHERS) if only in name):
        try:
            runs = {seed: scored(name, seed, pairs) for seed in seeds}
        except cgi_rig.CgiRigError as error:
            table.add_row(name, f"refused: {error}")
            continue
        rates, errors, stated = np.transpose(
            [(r.rate_hz, r.error, r.over_stated) for r in runs.values()]
        )
        poor = {seed: run for seed, run in runs.items() if run.error > GOOD_ERROR}
        floors = [run.error / floor(name, seed, pairs) for seed, run in poor.items()]
        table.add_row(
            name,
            f"{rates.min():.1f}–{rates.max():.1f}",
            f"{errors.min():.3f}–{errors.max():.3f}",
            f"{max(floors):.2f}" if floors else "",
            f"{stated.max():.2f}",
        )
    return table


def unpaired(seeds: range) -> Table:
    table = Table("Bench", "Valid readings", "Over 6σ", "Worst", "A second, at the least")
    for name in (f"{mirror}+desktop" for mirror in MIRRORS):
        runs = [
            scored(name, seed, cgi_rig.make_patterns("random", 32, RUN_READINGS, seed=seed))
            for seed in seeds
        ]
        sigmas, rate = np.abs(np.hstack([run.sigmas for run in runs])), min(r.rate_hz for r in runs)
        figures = f"{len(sigmas):,}", str(np.sum(sigmas > 6)), f"{sigmas.max():.1f}σ", f"{rate:.1f}"
        table.add_row(name, *figures)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=(101, 105), help="from, and below")
    parser.add_argument("--only", default="", help='benches with this in their name, or "unpaired"')
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.folder))
    logging.disable(logging.WARNING)
    if arguments.only != "unpaired":
        Console(width=120).print(benches(range(*arguments.seeds), arguments.only))
    if arguments.only in ("", "unpaired"):
        Console(width=120).print(unpaired(range(*arguments.seeds)))
