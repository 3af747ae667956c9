"""A sweep's folder: a journal of finished jobs, their images, and the table made from those."""

import csv
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.checks.metrics import METRICS
from cgi_rig.sweeps.jobs import Job, Outcome, Row

TABLE, _JOURNAL = "results.csv", "journal.jsonl"
SCORES = (*METRICS, "quality", "seconds")
_ORDER = (
    "scene",
    "patterns",
    "count",
    "noise",
    "snr_db",
    "solver",
    "trial",
    *SCORES,
    "error",
    "job",
)


class Journal:
    """Resuming reads this and not the table, which a spreadsheet may have saved differently."""

    def __init__(self, folder: Path) -> None:
        self._path, self._images = folder / _JOURNAL, folder / "images"
        self._images.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._scores: dict[str, Row] = {}
        for line in self._path.read_bytes().splitlines():
            with suppress(ValueError):  # a line cut short by a crash
                self._scores |= json.loads(line)

    @staticmethod
    def lies_in(folder: Path) -> bool:
        return (folder / _JOURNAL).is_file()

    def succeeded(self, job: Job) -> bool:
        return job.key in self._scores and "error" not in self._scores[job.key]

    def record(self, job: Job, outcome: Outcome) -> None:
        if outcome.image is not None:
            np.save(self._images / f"{job.key}.npy", outcome.image)
        with self._path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps({job.key: outcome.scores}))
        self._scores[job.key] = outcome.scores

    def rows(self, jobs: Sequence[Job]) -> list[Row]:
        finished = [job for job in jobs if job.key in self._scores]
        return [{**job.describe(), **self._scores[job.key], "job": job.key} for job in finished]

    def image(self, row: Row) -> Array | None:
        path = self._images / f"{row['job']}.npy"
        return np.load(path) if path.is_file() else None


def write_table(path: Path, rows: Sequence[Row]) -> None:
    names = dict.fromkeys(name for row in rows for name in row) | {"error": None}
    columns = sorted(names, key=lambda name: (_ORDER.index(name.partition(".")[0]), name))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
