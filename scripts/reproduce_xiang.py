"""Xiang et al., figures 4 to 10: python -m scripts.reproduce_xiang LUNG BLOOD [--quick]"""

import math
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from cgi_rig.sweeps.jobs import Variant
from cgi_rig.sweeps.plan import plan_jobs
from cgi_rig.sweeps.results import Journal
from cgi_rig.sweeps.runner import publish
from scripts.papers import oracle
from scripts.papers.arguments import parser_for, run, show

SOLVERS = ["correlation", "omp", "bcs", "vmp", "learned"]


def beside_the_oracle(arguments, name, **plan):
    """The physical model as a sweep, and then the oracle on the same cases, in the same table."""
    run(arguments, name, **plan)
    checked, jobs = plan_jobs(plan)
    journal = Journal(arguments.out / name)
    oracles = [replace(j, solver=Variant(oracle.NAME)) for j in jobs if j.solver.name == "vmp"]
    for job in oracles:
        if not journal.succeeded(job):
            journal.record(job, oracle.solve(job))
    return publish(arguments.out / name, journal, jobs + oracles, checked.plots)[0]


def main():
    parser = parser_for(__doc__, "xiang-results")
    parser.add_argument("lung", type=Path, help="a picture of lung tissue")
    parser.add_argument("blood", type=Path, help="a picture of blood cells")
    arguments = parser.parse_args()
    quick, pictures = arguments.quick, [str(arguments.lung), str(arguments.blood)]
    common = {"solvers": SOLVERS, "plots": ["psnr", "correlation", "ssim", "seconds"]}
    if quick:
        common = {"solvers": SOLVERS[::3], "plots": "psnr"}
    psnr = itemgetter("psnr")

    counts = [200] if quick else [200, 400, 600, 800, 1000, 1200, 1600, 2000]
    scenes = pictures[:1] if quick else ["double-slit", *pictures]
    rows = beside_the_oracle(arguments, "counts", **common, scenes=scenes, counts=counts)
    show("PSNR without noise", rows, ["scene", "solver"], "count", psnr, ".1f")
    show("Seconds", rows, ["solver"], "count", itemgetter("seconds"), ".2g")

    noise = {"noise": ["gaussian", "multiplicative"], "counts": 200 if quick else 2000}
    noise["snr_db"] = [math.inf, 25, 20, 15]
    if quick:
        noise |= {"noise": "multiplicative", "snr_db": 20}
    rows = beside_the_oracle(arguments, "noise", **common, **noise, scenes=pictures[quick:])
    show("PSNR in noise", rows, ["scene", "noise", "solver"], "snr_db", psnr, ".1f")


if __name__ == "__main__":
    main()
