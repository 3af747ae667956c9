"""What the two reproductions share: their command line, and running and printing a sweep."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from rich.table import Table

import cgi_rig
from cgi_rig.cli.output import counter, results


def parser_for(description, folder):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path(folder), help="run it again to carry on")
    parser.add_argument("--quick", action="store_true", help="a few cases, in under a minute")
    parser.add_argument("--workers", type=int, help="processes on this computer")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster instead")
    return parser


def run(arguments, name, **plan):
    with counter(name) as on_progress:
        where = {"workers": arguments.workers, "scheduler": arguments.scheduler}
        return cgi_rig.sweep(plan, arguments.out / name, on_progress=on_progress, **where).rows


def show(title, rows, down, across, score, form):
    """The mean of `score(row)`, with a line for each value of the columns named in `down`."""
    cells = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if "error" in row:
            results.print(f"Failed: {row['error']}")
        else:
            line = " ".join(Path(str(row[name])).name for name in down)
            cells[line][row[across]].append(score(row))
    columns = dict.fromkeys(column for line in cells.values() for column in line)
    table = Table(across, *map(str, columns), title=title)
    for name, line in cells.items():
        table.add_row(name, *(f"{np.mean(line[c]):{form}}" if c in line else "" for c in columns))
    results.print(table)
