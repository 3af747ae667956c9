"""Wu et al., figures 1 and 2: python -m scripts.reproduce_wu [--quick]"""

from operator import itemgetter

import numpy as np
from PIL import Image

from scripts.papers.arguments import parser_for, run, show

SOLVERS = ["bpdn", "bcs", "bcs-laplace", "cluss", "gibbs"]
RECOVERED_NMSE = 0.005


def letter_c():
    scene = np.zeros((16, 16))
    scene[4:12, 4:6] = scene[4:6, 6:10] = scene[10:12, 6:10] = 1
    return scene


def main():
    arguments = parser_for(__doc__, "wu-results").parse_args()
    quick = arguments.quick
    arguments.out.mkdir(parents=True, exist_ok=True)
    Image.fromarray(letter_c() > 0).save(picture := arguments.out / "C.png")
    common = {"scenes": str(picture), "size": 16, "patterns": "gaussian", "plots": "nmse"}
    common["trials"] = 1 if quick else 100
    # As in the paper, the three sparse baselines work on the pixels.
    solvers = [{"name": name} | ({"basis": "pixels"} if name[0] == "b" else {}) for name in SOLVERS]
    nmse = itemgetter("nmse")

    rows = run(arguments, "figure-1", **common, counts=90, snr_db=20, solvers=solvers)
    show("NMSE at 20 dB", rows, ["solver"], "count", nmse, ".2g")

    counts = [48, 150] if quick else [24, 30, 36, 48, 60, 75, 90, 105, 120, 135, 150]
    rows = run(arguments, "figure-2a", **common, counts=counts, solvers=solvers)
    show("NMSE", rows, ["solver"], "count", nmse, ".2g")
    show("Recovered", rows, ["solver"], "count", lambda row: nmse(row) < RECOVERED_NMSE, ".0%")

    gibbs = {"name": "gibbs", "kernel_scale": [2.0**n for n in ((0, 4) if quick else range(-2, 7))]}
    rows = run(arguments, "figure-2b", **common, counts=90 if quick else [48, 90], solvers=gibbs)
    show("NMSE against σ₀", rows, ["count"], "solver.kernel_scale", nmse, ".2g")


if __name__ == "__main__":
    main()
