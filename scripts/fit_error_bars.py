"""The one fitted factor in the error bars: python -m scripts.fit_error_bars

It is the factor at which ±1.645 `std` covers 90% of the errors, on nine pictures that come with
scikit-image and Matplotlib, and that neither the training nor the benchmark uses.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import skimage.data
from matplotlib import cbook
from PIL import Image
from scipy import optimize

import cgi_rig
from cgi_rig.patterns.source import Array
from cgi_rig.solvers.checks import error_bars
from tests.cases import CASES, as_scene, measure

SIGMAS, COVERAGE = 1.645, 0.9
SCIKIT_IMAGE = "moon", "page", "motorcycle_left", "microaneurysms", "logo", "color"
HEIGHT_MAPS = {"jacksboro_fault_dem.npz": "elevation", "topobathy.npz": "topo"}


def pictures() -> Iterator[Array]:
    for name in SCIKIT_IMAGE:
        with Image.open(Path(skimage.data.data_dir, f"{name}.png")) as picture:
            yield as_scene(picture.convert("L"))
    for name, variable in HEIGHT_MAPS.items():
        with np.load(cbook.get_sample_data(name, asfileobj=False)) as arrays:
            yield as_scene(Image.fromarray(arrays[variable].astype(np.float32)))
    with cbook.get_sample_data("s1045.ima.gz") as file:
        head = np.frombuffer(file.read(), ">u2").reshape(256, 256)
    yield as_scene(Image.fromarray(head.astype(np.float32)))


def squares(truth: Array, solver: str, case_name: str, seed: int) -> Array:
    """Each pixel's squared error, the variance that the factor scales, and the rest of it."""
    case, variances = measure(truth, *CASES[case_name], seed=seed), []
    for factor in (1.0, 0.0):
        with mock.patch.object(error_bars, "CALIBRATION", factor):
            result = cgi_rig.reconstruct(case.patterns, case.buckets, solver)
            variances.append(np.square(result.std))
    return np.array([(result.image - truth) ** 2, variances[0] - variances[1], variances[1]])


def main() -> None:
    trials = itertools.product(pictures(), ("learned", "vmp"), ("R500", "R1000", "H500", "H1000"))
    errors, scaled, rest = np.hstack([squares(*trial, seed) for seed, trial in enumerate(trials)])

    def covered(factor: float) -> float:
        return float(np.mean(errors < SIGMAS**2 * (factor**2 * scaled + rest)))

    best = optimize.brentq(lambda factor: covered(factor) - COVERAGE, 0.1, 10, xtol=1e-3)
    for name, factor in {"The best factor": best, "That in use": error_bars.CALIBRATION}.items():
        print(f"{name}, {factor:.2f}, covers {covered(factor):.1%}.")


if __name__ == "__main__":
    main()
