"""Count mispaired readings over random faulty rigs: python -m scripts.stress_pairing

Every valid reading is compared with the frame that the simulated projector really showed.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from rich import print as show
from rich.table import Table

from cgi_rig import make_patterns, simulated_rig
from tests.pairing import acquire_and_check, faulty_bench

NOISY = {"flicker": 0.01, "noise_v": 0.005}
QUIET = {"flicker": 0.0, "noise_v": 0.001}
# Name: noise, whether in pairs, and whether the rig has slips that the host does not see.
CLASSES = {
    "noisy, late flips only": (NOISY, False, False),
    "quiet, unseen slips": (QUIET, False, True),
    "quiet pairs, unseen slips": (QUIET, True, True),
    "noisy pairs, unseen slips": ({"flicker": 0.002, "noise_v": 0.005}, True, True),
    "noisy, unseen slips": (NOISY, False, True),
    "patch, noisy, unseen slips": (NOISY | {"mode": "patch"}, False, True),
    "trigger, noisy, unseen slips": (NOISY | {"mode": "trigger"}, False, True),
}
RUN_READINGS = 1000


def stress(name: str, readings: int, folder: Path) -> list[str]:
    noise, pairs, unseen = CLASSES[name]
    counts = []
    for seed in range(readings // RUN_READINGS):
        rng = np.random.default_rng([seed, list(CLASSES).index(name)])
        settings = faulty_bench(rng, unseen_slips=unseen) | noise
        family = str(rng.choice(["random", "walsh"]))
        patterns = make_patterns(family, 32, RUN_READINGS, pairs=pairs)
        counts.append(
            acquire_and_check(folder / "run", simulated_rig(**settings), patterns).mispaired
        )
        (folder / "run").unlink()
        if counts[-1]:
            print(f"{counts[-1]} mispaired: {name}, {family}, {settings}")
    return [
        name,
        f"{len(counts) * RUN_READINGS:,}",
        str(sum(counts)),
        str(np.count_nonzero(counts)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=100_000, help="for each class of rig")
    parser.add_argument("--only", default="", help="classes whose name has this in it")
    arguments = parser.parse_args()
    table = Table("Rigs", "Valid readings", "Mispaired", "Runs with any")
    with tempfile.TemporaryDirectory() as scratch:
        for name in CLASSES:
            if arguments.only in name:
                table.add_row(*stress(name, arguments.readings, Path(scratch)))
    show(table)
