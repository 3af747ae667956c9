"""Running a plan from start to pictures."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from cgi_rig.arguments import whole_number
from cgi_rig.errors import InputError
from cgi_rig.sweeps.cluster import run_on_cluster
from cgi_rig.sweeps.jobs import Job, Row
from cgi_rig.sweeps.local import run_locally
from cgi_rig.sweeps.plan import plan_jobs
from cgi_rig.sweeps.results import TABLE, Journal, write_table

_MAX_WORKERS = 1024


@dataclass(frozen=True)
class Sweep:
    """`rows` are those of the `table`. `reused` of them were there from an earlier start."""

    rows: list[Row] = field(repr=False)
    reused: int
    table: Path
    plots: list[Path]


def sweep(
    plan: Mapping[str, Any] | str | PathLike[str],
    out: str | PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Sweep:
    """Do those jobs of a plan (a file, or its keys) that the folder `out` does not yet hold."""
    if workers is not None and scheduler:
        raise InputError("A cluster has its own workers: give workers or a scheduler, not both.")
    workers = whole_number(
        "workers", os.process_cpu_count() if workers is None else workers, 1, _MAX_WORKERS
    )
    (checked, jobs), out = plan_jobs(plan), Path(out)
    if out.is_dir() and any(out.iterdir()) and not Journal.lies_in(out):
        raise InputError(
            f"{out} holds other files, which a sweep might overwrite: use a new folder."
        )
    journal = Journal(out)
    left = [job for job in jobs if not journal.succeeded(job)]
    on_progress(reused := len(jobs) - len(left), len(jobs))
    finished = (
        run_on_cluster(left, scheduler) if scheduler else run_locally(left, min(workers, len(left)))
    )
    try:
        with closing(finished):
            for done, (job, outcome) in enumerate(finished if left else (), reused + 1):
                journal.record(job, outcome)
                on_progress(done, len(jobs))
    except BaseException:
        write_table(out / TABLE, journal.rows(jobs))
        raise
    rows, plots = publish(out, journal, jobs, checked.plots)
    return Sweep(rows, reused, out / TABLE, plots)


def publish(
    out: Path, journal: Journal, jobs: Sequence[Job], metrics: Sequence[str]
) -> tuple[list[Row], list[Path]]:
    """Write the table and the plots of these jobs."""
    from cgi_rig.sweeps.plots import save_plots

    write_table(out / TABLE, rows := journal.rows(jobs))
    truths = {job.subject.name: job.subject.truth for job in jobs}
    return rows, save_plots(out, rows, metrics, journal.image, truths)
