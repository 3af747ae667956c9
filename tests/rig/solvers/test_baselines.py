import numpy as np
import pytest
from scipy import fft

import cgi_rig
from cgi_rig.cli.options import SOLVER_NAMES
from cgi_rig.errors import InputError
from cgi_rig.solvers import SOLVERS
from cgi_rig.solvers.baselines.bcs import _Model
from cgi_rig.solvers.baselines.pursuit import least_l1
from cgi_rig.solvers.checks import metrics
from cgi_rig.solvers.checks.metrics import nmse, psnr
from tests.cases import benchmark_cases, built_in, gaussian_case, measure, scenes_in

SPARSE = ["omp", "bpdn", "bcs", "bcs-laplace"]


def solve(solver, case, **options):
    return cgi_rig.reconstruct(case.patterns, case.buckets, solver, **options)


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_takes_any_shape_scale_and_family(solver):
    assert solver in SOLVER_NAMES.replace(",", " ").replace(".", " ").split()
    truth = built_in("letter", (8, 16))
    for family in ("random", "walsh", "fourier", "speckle", "raster"):
        case = measure(truth, family, 128 if family == "raster" else 100, 60)
        image = cgi_rig.reconstruct(case.patterns, 1e-6 * case.buckets, solver).image
        assert np.mean(image) == pytest.approx(1e-6 * truth.mean(), rel=0.15), family
        assert metrics.correlation(image, truth) > (0.2 if solver == "correlation" else 0.5), family


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("shape", "count"), [((1, 1), 4), ((1, 5), 4), ((3, 3), 40)])
@pytest.mark.parametrize("buckets", [np.zeros, np.arange])
def test_degenerate_readings_give_a_finite_image(solver, shape, count, buckets):
    patterns = cgi_rig.make_patterns("random", shape, count)
    result = cgi_rig.reconstruct(patterns, buckets(count), solver)
    assert result.image.shape == shape
    assert np.isfinite(result.image).all()


@pytest.mark.parametrize("solver", ["dgi", "ngi"])
def test_ghost_images_follow_their_formulas(solver):
    case = measure(built_in("letter", (16, 16)), "speckle", 500, 30)
    b, light = case.buckets, case.patterns.sum(axis=(1, 2))
    weights = {
        "dgi": b - b.mean() / light.mean() * light,
        "ngi": b / light - b.mean() / light.mean(),
    }
    expected = np.tensordot(weights[solver], case.patterns, 1)
    assert metrics.correlation(solve(solver, case).image, expected) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("family", ["random", "walsh", "fourier"])
@pytest.mark.parametrize("count", [100, 600])
def test_pinv_is_the_pseudo_inverse(family, count):
    case = measure(built_in("cells", (16, 16)), family, count, 20)
    expected = np.linalg.pinv(case.patterns.reshape(count, -1).astype(float)) @ case.buckets
    assert solve("pinv", case).image.ravel() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("solver", SPARSE)
@pytest.mark.parametrize("basis", ["pixels", "dct"])
def test_a_sparse_image_is_recovered_in_whichever_basis(solver, basis):
    rng = np.random.default_rng(1)
    codes = np.zeros(256)
    codes[rng.choice(256, 10, replace=False)] = rng.uniform(0.5, 1, 10)
    truth = codes.reshape(16, 16) if basis == "pixels" else fft.idctn(codes.reshape(16, 16))
    assert nmse(solve(solver, gaussian_case(truth, 100)).image, truth) < 1e-3


def test_the_fast_updates_keep_the_exact_posterior():
    rng = np.random.default_rng(0)
    atoms, data = rng.standard_normal((40, 20)), rng.standard_normal(20)
    model = _Model(atoms, data, 25.0)
    while model.improve(laplace=False):
        pass
    used = np.flatnonzero(model.codes)
    precision = 25.0 * atoms[used] @ atoms[used].T + np.diag(1 / model._variances[used])
    assert len(used) > 5
    assert model.codes[used] == pytest.approx(
        np.linalg.solve(precision, 25.0 * atoms[used] @ data), abs=1e-3
    )


@pytest.mark.parametrize(
    ("solver", "name", "floor_db"),
    [("tv", "R1000", 24.7), ("tv", "H1000", 26.5), ("omp", "R500", 15.3), ("bpdn", "H500", 22.7)],
)
def test_no_baseline_is_worse_than_its_library_set_by_hand(solver, name, floor_db, shared_data):
    cases = benchmark_cases(name, scenes_in(shared_data / "scenes"))
    assert np.mean([psnr(solve(solver, case).image, case.truth) for case in cases]) > floor_db


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        ("omp", {"sparsity": 0}),
        ("bcs", {"basis": "wavelet"}),
        ("tv", {"level": "high"}),
        ("gibbs", {"chains": 2.5}),
        ("gibbs", {"kernel_scale": -1}),
    ],
)
def test_a_bad_option_is_named(solver, options):
    with pytest.raises(InputError, match=next(iter(options))):
        cgi_rig.OnlineSolver(solver, **options)


def test_metrics_match_their_closed_forms():
    truth = np.tile([0.0, 1.0], (8, 4))
    image = 0.5 * truth + 0.25 + 0.1 * np.tile([[1], [-1]], (4, 8))
    assert metrics.psnr(image, truth) == pytest.approx(-10 * np.log10(0.25**2 + 0.1**2))
    assert metrics.nmse(image, truth) == pytest.approx(2 * (0.25**2 + 0.1**2))
    assert metrics.correlation(image, truth) == pytest.approx(0.25 / np.hypot(0.25, 0.1))
    assert metrics.cnr(image, truth) == pytest.approx(0.5 / np.hypot(0.1, 0.1))
    assert metrics.ssim(truth, truth) == pytest.approx(1)
    assert 0.7 < metrics.ssim(image, truth) < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_basis_pursuit_meets_the_conditions_for_an_optimum(seed):
    """The misfit is the one allowed, and the atoms in use match the residual most, and equally."""
    rng = np.random.default_rng(seed)
    matrix, data = rng.normal(size=(30, 80)), rng.normal(size=30)
    data /= np.linalg.norm(data)
    codes = least_l1(matrix.__matmul__, matrix.T.__matmul__, data, 0.3, 2000)
    residual = data - matrix @ codes
    matches = matrix.T @ residual / np.abs(matrix.T @ residual).max()
    assert np.linalg.norm(residual) == pytest.approx(0.3, abs=1e-3)
    assert matches[codes != 0] == pytest.approx(np.sign(codes[codes != 0]), abs=0.1)
