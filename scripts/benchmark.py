"""This project beside its peers, in one run: python scripts/benchmark.py [SECTION ...]

It needs the `scripts` extra. Times are medians of warm calls, from arrays to an image.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

sys.path.insert(0, str(Path(__file__).parents[1]))  # the cases are shared with the tests

import cgi_rig
from cgi_rig.solvers import checked_readings
from cgi_rig.solvers.metrics import psnr
from cgi_rig.solvers.vmp_dense import dense_vmp
from scripts.peers import PEERS
from tests.cases import CASES, DATA, benchmark_cases, scenes_in

BAYESIAN = ("vmp",)
ONE_PIX_HZ = 16


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def ours(solver, case):
    return cgi_rig.reconstruct(case.patterns, case.buckets, solver).image


def score(solve, cases):
    """Mean PSNR and median seconds."""
    solve(cases[0])
    images, seconds = zip(*(timed(solve, case) for case in cases), strict=True)
    decibels = [psnr(image, case.truth) for image, case in zip(images, cases, strict=True)]
    return np.mean(decibels), np.median(seconds)


def quality(scenes):
    solvers = {name: partial(ours, name) for name in (*BAYESIAN, "correlation")} | PEERS
    table = Table("Case", *solvers, title="Mean PSNR, and time")
    for name in CASES:
        cases = benchmark_cases(name, scenes)
        scores = [score(solve, cases) for solve in solvers.values()]
        table.add_row(name, *(f"{db:.1f} dB, {1000 * s:.0f} ms" for db, s in scores))
    return table


def dense(scenes):
    cases = benchmark_cases("R1000", scenes)[::3]
    slow = score(lambda case: dense_vmp(checked_readings(case.patterns, case.buckets)), cases)
    fast = score(partial(ours, "vmp"), cases)
    table = Table("Solver", "PSNR", "Time", "Speed", title="R1000, every third scene")
    for name, (db, seconds) in (("dense update", slow), ("vmp", fast)):
        table.add_row(name, f"{db:.1f} dB", f"{1000 * seconds:.0f} ms", f"{slow[1] / seconds:.0f}×")
    return table


def online(scenes):
    def follow(solver, case):
        def refresh(rows):
            running.add(case.patterns[rows], case.buckets[rows])
            return running.refresh().image

        running = cgi_rig.OnlineSolver(solver)
        for stop in range(40, len(case.buckets) + 1, 60):
            warm, warm_s = timed(refresh, slice(max(stop - 60, 0), stop))
        cold, cold_s = timed(ours, solver, case)
        return warm_s, cold_s, psnr(warm, case.truth) - psnr(cold, case.truth)

    columns = "Solver", "Case", "Refresh", "Cold", "Speed", "PSNR against cold: mean", "worst"
    table = Table(*columns, title="The last refresh of a run that grows by 60 readings at a time")
    for solver in BAYESIAN:
        for name in ("R1000", "H1000"):
            cases = benchmark_cases(name, scenes)
            warm_s, cold_s, gains = np.transpose([follow(solver, case) for case in cases])
            warm_ms, cold_ms = 1000 * np.median(warm_s), 1000 * np.median(cold_s)
            figures = f"{warm_ms:.1f} ms", f"{cold_ms:.1f} ms", f"{cold_ms / warm_ms:.1f}×"
            table.add_row(solver, name, *figures, f"{gains.mean():+.2f}", f"{gains.min():+.2f}")
    return table


def rates(_):
    columns = "Bench", "Readings", "A second", "Against ONE-PIX", "Simulated and recorded at"
    table = Table(*columns, title="Checked readings a second of rig time, at 60 Hz")
    for name, bench, count in (
        ("default", {}, 1000),
        ("default", {}, 20_000),
        ("no flicker", {"flicker": 0}, 1000),
        ("1% of frames repeat", {"repeat_rate": 0.01}, 5000),
        ("1% of frames slip unseen", {"drop_rate": 0.01}, 2000),
    ):
        rig, patterns = cgi_rig.simulated_rig(**bench), cgi_rig.make_patterns("random", 64, count)
        with tempfile.TemporaryDirectory() as folder:
            run, seconds = timed(cgi_rig.acquire, Path(folder, "run"), rig, patterns)
        rate, pace = count / run.rig_seconds, f"{run.rig_seconds / seconds:.0f}× real time"
        table.add_row(name, str(count), f"{rate:.1f}", f"{rate / ONE_PIX_HZ:.1f}×", pace)
    return table


SECTIONS = {section.__name__: section for section in (quality, dense, online, rates)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--scenes", type=Path, default=DATA / "scenes", help="a folder of PNG files"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no section {unknown.pop()}: choose from {', '.join(SECTIONS)}")
    if not (pictures := scenes_in(arguments.scenes)):
        parser.error(f"no PNG file in {arguments.scenes}: name a folder with --scenes")
    for section in arguments.sections or SECTIONS:
        Console(width=140).print(SECTIONS[section](pictures))
