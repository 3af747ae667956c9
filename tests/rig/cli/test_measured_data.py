"""Readings from real cameras, against their plain inverse transforms worked out here."""

import numpy as np
import pytest
from scipy import io, linalg, ndimage

pytestmark = pytest.mark.parametrize("solver", ["learned", "vmp"])


def walsh_inverse(path):
    volts = np.array(path.read_text().replace(",", ".").split(), dtype=float).reshape(-1, 2)
    sums = volts.sum(axis=1)
    coefficients = np.where(sums > 0.8 * ndimage.median_filter(sums, 99), -np.diff(volts)[:, 0], 0)
    rows = np.array(sorted(linalg.hadamard(64), key=lambda row: np.count_nonzero(np.diff(row))))
    zigzag = sorted(np.ndindex(64, 64), key=lambda p: (sum(p), p[1 - sum(p) % 2]))
    spectrum = np.zeros((64, 64))
    spectrum[tuple(np.transpose(zigzag))] = coefficients
    return rows.T @ spectrum @ rows


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize(("options", "least"), [("", 0.96), ("--first 1024", 0.92)])
def test_the_resolution_chart(cli, solver, shared_data, options, least):
    path = shared_data / "measured/walsh-64/usaf1_271125.txt"
    assert "dropout" in cli("import --patterns walsh --pairs", path, "run.cgirun").stdout
    cli(f"reconstruct run.cgirun --solver {solver} --out image.npy {options}")
    assert correlation(np.load("image.npy"), walsh_inverse(path)) > least


def test_the_wing_keeps_its_fine_veins(cli, solver, shared_data):
    def fine(image):
        return ndimage.gaussian_filter(image, 0.7) - ndimage.gaussian_filter(image, 2)

    path = shared_data / "measured/walsh-64/ala1_181125.txt"
    cli("import --patterns walsh --pairs", path, "run.cgirun")
    cli(f"reconstruct run.cgirun --solver {solver} --out image.npy")
    veins = np.s_[2:45, 2:30]
    ours, plain = (
        fine(image / image.mean())[veins] for image in (np.load("image.npy"), walsh_inverse(path))
    )
    assert correlation(ours, plain) > 0.9
    assert ours.std() > 0.7 * plain.std()


def test_the_car(cli, solver, shared_data):
    path = shared_data / "measured/hadamard-32/Car_boat_roi_17_data.mat"
    cli("import", path, "run.cgirun", "--patterns", path)
    cli(f"reconstruct run.cgirun --solver {solver} --out image.npy")
    contents = io.loadmat(path)
    plain = contents["data"].ravel() @ contents["vecs"]
    assert correlation(np.load("image.npy").ravel()[1:], plain[1:]) > 0.99
