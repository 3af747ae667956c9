"""The solvers. Times are medians of warm calls, from arrays to an image."""

import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from rich.table import Table

import cgi_rig
from cgi_rig.patterns import operator_for
from cgi_rig.solvers import SOLVERS, checked_readings
from cgi_rig.solvers.checks.metrics import in_units_of, psnr
from cgi_rig.solvers.vmp_dense import dense_vmp
from scripts.benchmarks.peers import PEERS
from scripts.benchmarks.timing import timed
from tests.cases import (
    CASES,
    benchmark_cases,
    built_in,
    measure,
    spoil,
    unlike_the_benchmark,
)

BAYESIAN = ("learned", "vmp")


def ours(solver, case):
    return cgi_rig.reconstruct(case.patterns, case.buckets, solver).image


def score(solve, cases):
    """Mean PSNR and median seconds."""
    solve(cases[0])
    images, seconds = zip(*(timed(solve, case) for case in cases), strict=True)
    decibels = [psnr(image, case.truth) for image, case in zip(images, cases, strict=True)]
    return np.mean(decibels), np.median(seconds)


def quality(scenes):
    solvers = {name: partial(ours, name) for name in BAYESIAN} | PEERS
    table = Table("Case", *solvers, title="Mean PSNR, and time")
    for name in CASES:
        cases = benchmark_cases(name, scenes)
        scores = [score(solve, cases) for solve in solvers.values()]
        table.add_row(name, *(f"{db:.1f} dB, {1000 * s:.0f} ms" for db, s in scores))
    return table


def baselines(scenes):
    table = Table("Solver", *(names := ("R1000", "H1000")), title="Mean PSNR, and time")
    cases = [benchmark_cases(name, scenes) for name in names]
    for solver in SOLVERS:
        if solver not in BAYESIAN:
            scores = [score(partial(ours, solver), own) for own in cases]
            table.add_row(solver, *(f"{db:.1f} dB, {1000 * s:.0f} ms" for db, s in scores))
    return table


def dense(scenes):
    cases = benchmark_cases("R1000", scenes)[::3]
    slow = score(lambda case: dense_vmp(checked_readings(case.patterns, case.buckets)), cases)
    fast = score(partial(ours, "vmp"), cases)
    table = Table("Solver", "PSNR", "Time", "Speed", title="R1000, every third scene")
    for name, (db, seconds) in (("dense update", slow), ("vmp", fast)):
        table.add_row(name, f"{db:.1f} dB", f"{1000 * seconds:.0f} ms", f"{slow[1] / seconds:.0f}×")
    return table


def speed(scenes):
    """The two take turns, so that a change in the machine's pace hits both."""
    solvers = {"learned": partial(ours, "learned"), "PyLops TV": PEERS["PyLops TV"]}
    cases = benchmark_cases("R1000", scenes)
    rounds = [[score(solve, cases)[1] for solve in solvers.values()] for _ in range(3)]
    fast_s, slow_s = np.median(rounds, axis=0)
    table = Table(*solvers, "Speed", title="R1000")
    table.add_row(f"{1000 * fast_s:.0f} ms", f"{1000 * slow_s:.0f} ms", f"{slow_s / fast_s:.1f}×")
    return table


def dirty(scenes):
    """Drift leaves the scale open, so every image is first scaled to the truth's light."""

    def mean_psnr(solver, cases, fault):
        rng, scores = np.random.default_rng(0), []
        for case in cases:
            buckets = spoil(case.buckets, fault, rng)[0] if fault else case.buckets
            image = cgi_rig.reconstruct(case.patterns, buckets, solver).image
            scores.append(psnr(in_units_of(case.truth, image), case.truth))
        return np.mean(scores)

    faults = "dropouts", "spikes"
    table = Table(
        "Solver", "Case", *faults, title="dB lost to an offset, 10% drift and 3% outliers"
    )
    for solver, name in itertools.product(BAYESIAN, ("R1000", "H1000")):
        cases = benchmark_cases(name, scenes)
        clean = mean_psnr(solver, cases, None)
        table.add_row(solver, name, *(f"{clean - mean_psnr(solver, cases, f):.2f}" for f in faults))
    return table


def coverage(scenes):
    columns = "Solver", "Case", "Covered", "By scene", "Top over bottom quarter", "By scene"
    table = Table(*columns, "std", "quality", title="Errors within ±1.645 std, and times")
    for solver, name in itertools.product(BAYESIAN, ("R1000", "H1000")):
        rows = []
        for case in benchmark_cases(name, scenes):
            result = cgi_rig.reconstruct(case.patterns, case.buckets, solver)
            (std, std_s), (_, quality_s) = (timed(getattr, result, a) for a in ("std", "quality"))
            error, (low, high) = np.abs(result.image - case.truth), np.quantile(std, [0.25, 0.75])
            ratio = error[std > high].mean() / error[std < low].mean()
            rows.append((np.mean(error < 1.645 * std), ratio, std_s, quality_s))
        covered, ratios, *seconds = np.transpose(rows)
        figures = [f"{covered.mean():.0%}", f"{covered.min():.0%}–{covered.max():.0%}"]
        figures += [f"{ratios.mean():.1f}×", f"{ratios.min():.1f}–{ratios.max():.1f}"]
        table.add_row(solver, name, *figures, *(f"{np.median(s):.2f} s" for s in seconds))
    return table


def others(_):
    table = Table("Scene", "Patterns", *BAYESIAN, title="PSNR and time on drawn scenes, at 30 dB")
    for name, truth, family, count in unlike_the_benchmark():
        scores = [score(partial(ours, s), [measure(truth, family, count, 30)]) for s in BAYESIAN]
        figures = (f"{db:.1f} dB, {1000 * seconds:.0f} ms" for db, seconds in scores)
        table.add_row(name, f"{count} {family}", *figures)
    return table


def scale(_):
    """The whole command in a process of its own: start-up, run file, solve and quality check."""
    columns = "Size", "Patterns", "Solver", "PSNR", "Time", "Peak memory"
    table = Table(*columns, title="`cgi-rig reconstruct` on the cells, at 30 dB")
    sizes = (
        (64, "random", 1000),
        (128, "random", 4000),
        (256, "random", 10_000),
        (512, "walsh", 26_000),
    )
    for side, family, count in sizes:
        truth, patterns = (
            built_in("cells", (side, side)),
            cgi_rig.make_patterns(family, side, count),
        )
        noise = np.linalg.norm(truth) / 2 * 10**-1.5 * np.random.default_rng(0).normal(size=count)
        with tempfile.TemporaryDirectory() as folder:
            run, out = Path(folder, "run"), Path(folder, "image.npy")
            cgi_rig.import_run(run, patterns, operator_for(patterns).forward(truth.ravel()) + noise)
            for solver in BAYESIAN:
                peak, seconds = timed(
                    peak_bytes, "reconstruct", run, "--solver", solver, "--out", out
                )
                figures = (
                    f"{psnr(np.load(out), truth):.1f} dB",
                    f"{seconds:.1f} s",
                    f"{peak >> 20} MiB",
                )
                table.add_row(f"{side}×{side}", f"{count} {family}", solver, *figures)
    return table


def peak_bytes(*command):
    peak = 0
    with psutil.Popen(
        [sys.executable, "-m", "cgi_rig", *command], stdout=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.01)
    return peak


def online(scenes):
    def follow(solver, case):
        def refresh(rows):
            running.add(case.patterns[rows], case.buckets[rows])
            return running.refresh().image

        running = cgi_rig.OnlineSolver(solver)
        stops = range(40, len(case.buckets) + 1, 60)
        images, seconds = zip(
            *(timed(refresh, slice(max(n - 60, 0), n)) for n in stops), strict=True
        )
        warm, warm_s = images[-1], np.mean(seconds[-4:])
        cold, cold_s = timed(ours, solver, case)
        return warm_s, cold_s, psnr(warm, case.truth) - psnr(cold, case.truth)

    columns = "Solver", "Case", "Refresh", "Cold", "Speed", "PSNR against cold: mean", "worst"
    table = Table(
        *columns, title="The last four refreshes of a run that grows by 60 readings at a time"
    )
    for solver in BAYESIAN:
        for name in ("R1000", "H1000"):
            cases = benchmark_cases(name, scenes)
            warm_s, cold_s, gains = np.transpose([follow(solver, case) for case in cases])
            warm_ms, cold_ms = 1000 * np.median(warm_s), 1000 * np.median(cold_s)
            figures = f"{warm_ms:.1f} ms", f"{cold_ms:.1f} ms", f"{cold_ms / warm_ms:.1f}×"
            table.add_row(solver, name, *figures, f"{gains.mean():+.2f}", f"{gains.min():+.2f}")
    return table


SECTIONS = quality, baselines, speed, dense, online, dirty, coverage, others, scale
