import csv
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import cgi_rig
from cgi_rig.errors import CgiRigError, InputError
from cgi_rig.sweeps.jobs import Variant
from cgi_rig.sweeps.local import run_locally
from cgi_rig.sweeps.plan import plan_jobs

PLAN = {
    "scenes": ["letter"],
    "size": 16,
    "counts": [60, 120],
    "snr_db": 20,
    "solvers": ["vmp", {"name": "cluss", "sweeps": [100, 200]}, "pinv"],
    "trials": 3,
    "plots": "psnr",
}


def numbers(rows):
    return [{name: value for name, value in row.items() if name != "seconds"} for row in rows]


def test_a_cluster_that_loses_a_worker_gives_the_local_numbers(tmp_path):
    import dask
    from distributed import LocalCluster

    local = cgi_rig.sweep(PLAN, tmp_path / "local", workers=1)
    assert len(local.rows) == 24
    assert not any("error" in row for row in local.rows)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
    ):
        victim, killed = cluster.workers[0].pid, []

        def kill_one(done, total):
            if done == 2:
                killed.append(psutil.Process(victim).kill())

        remote = cgi_rig.sweep(
            PLAN, tmp_path / "far", scheduler=cluster.scheduler_address, on_progress=kill_one
        )
    assert killed
    assert numbers(remote.rows) == numbers(local.rows)


def test_a_stopped_sweep_carries_on_and_failures_are_rows(tmp_path):
    run = cgi_rig.acquire(
        tmp_path / "=run.cgirun", cgi_rig.simulated_rig(), cgi_rig.make_patterns("walsh", 8)
    )
    plan, out = tmp_path / "plan.toml", tmp_path / "out"
    plan.write_text(f'Runs = "{run.path.name}"\ncounts = [40, 64, 99]\nsolvers = ["PINV", "dgi"]')

    def stop(done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cgi_rig.sweep(plan, out, workers=1, on_progress=stop)
    with (out / "journal.jsonl").open("a") as journal:
        journal.write('\n{"cut sho')
    done = cgi_rig.sweep(plan, out, workers=1)
    with done.table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert done.reused == 1
    assert [row["error"] for row in rows] == 4 * [""] + 2 * ["The run has only 64 valid readings."]
    assert {row["scene"] for row in rows} == {"'=run.cgirun"}
    assert float(rows[2]["psnr"]) > float(rows[0]["psnr"]) + 3
    assert {"psnr-by-count.png", "images-1.png"} <= {path.name for path in done.plots}


class Fatal:
    def __reduce__(self):
        return os._exit, (1,)


def test_a_job_that_kills_its_process_takes_no_other_with_it():
    first, second = plan_jobs({**PLAN, "solvers": "pinv", "trials": 1})[1]
    fatal = replace(first, solver=Variant("pinv", {"iterations": Fatal()}))
    outcomes = dict(run_locally([fatal, second], 1))
    assert "died" in outcomes[fatal].scores["error"]
    assert outcomes[second].scores["psnr"] > 5


@pytest.mark.parametrize("patterns", ["random", "walsh", "gaussian"])
def test_noise_has_the_stated_strength(patterns):
    plan = {**PLAN, "patterns": patterns, "counts": 2000, "solvers": "pinv", "trials": 1}
    plan |= {"noise": ["gaussian", "multiplicative"], "snr_db": [np.inf, 20]}
    jobs = plan_jobs(plan)[1]
    clean, added, scaled = (job.readings().buckets[:, 0] for job in jobs)
    signal = clean.std() if patterns == "gaussian" else np.linalg.norm(jobs[0].subject.truth) / 2
    assert np.std(added - clean) == pytest.approx(0.1 * signal, rel=0.07)
    assert np.std(scaled / clean) == pytest.approx(0.1, rel=0.07)


def test_each_half_of_a_pair_has_its_own_multiplicative_noise():
    plan = {**PLAN, "patterns": {"name": "random", "pairs": True}, "counts": 2000, "trials": 1}
    jobs = plan_jobs(plan | {"solvers": "pinv", "noise": "multiplicative", "snr_db": [np.inf, 20]})[
        1
    ]
    clean, noisy = (job.readings().buckets[:, 0] for job in jobs)
    assert np.std(noisy - clean) == pytest.approx(
        0.1 * jobs[0].subject.truth.sum() / 2**0.5, rel=0.07
    )


def test_a_changed_scene_is_new_work(tmp_path):
    def keys(seed):
        Image.fromarray(np.random.default_rng(seed).random((9, 9)) > 0.5).save(tmp_path / "a.png")
        return {job.key for job in plan_jobs({**PLAN, "scenes": str(tmp_path / "a.png")})[1]}

    assert keys(0) == keys(0)
    assert not keys(0) & keys(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"solver": "tv"}, "did you mean solvers"),
        ({"solvers": "vpm"}, "Unknown solver"),
        ({"solvers": {"name": "tv", "weight": 1}}, "no option 'weight'"),
        ({"solvers": {"level": 1}}, "has no name"),
        ({"scenes": "missing.png"}, "neither built in"),
        ({"scenes": []}, "needs scenes or runs"),
        ({"counts": [0]}, "counts = 0"),
        ({"patterns": {"name": "walsh", "grain": 2}}, "no option 'grain'"),
        ({"patterns": {"name": "speckle", "grain_px": "big"}}, "use a number"),
        ({"patterns": "walsh", "size": 20}, "powers of two"),
        ({"snr_db": float("nan")}, "snr_db"),
        ({"trials": 10**9}, "limit"),
    ],
)
def test_a_bad_plan_is_refused_before_any_work(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        cgi_rig.sweep(PLAN | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(CgiRigError, match="other files"):
        cgi_rig.sweep(PLAN, tmp_path)


@pytest.mark.parametrize(
    ("paper", "pictures", "word"),
    [("wu", [], "Recovered"), ("xiang", ["lung-ct-1.png", "blood-1.png"], "ORACLE")],
)
def test_the_reproductions_run(paper, pictures, word, tmp_path, shared_data):
    command = [sys.executable, "-m", f"scripts.reproduce_{paper}", "--quick", "--workers", "1"]
    command += ["--out", tmp_path, *(shared_data / "scenes" / name for name in pictures)]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[3], text=True)
    assert word in output
    assert "Failed" not in output
