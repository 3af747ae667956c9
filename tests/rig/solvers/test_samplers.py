import itertools
import sys

import numpy as np
import pytest
from scipy import special, stats

import cgi_rig
from cgi_rig.solvers.checks.metrics import nmse, psnr
from cgi_rig.solvers.sampling import chain, supports
from cgi_rig.solvers.sampling.design import Design
from tests.cases import CLUSTERS, built_in, gaussian_case, measure, spoil


def exact_inclusion(design, scale, least_noise):
    """Sum over every support. The slab's mean is in closed form, and the rest on grids."""
    places = np.indices(design.shape).reshape(2, -1).T
    kernel = np.exp(-np.sum((places[:, None] - places) ** 2, axis=2) / scale)
    fields = np.random.default_rng(0).multivariate_normal(
        np.full(design.pixels, supports.FIELD_MEAN), supports.FIELD_STD**2 * kernel, 200_000
    )
    lit_logs, dark_logs = special.log_expit(fields), special.log_expit(-fields)
    spreads = np.geomspace(*chain.SPREAD_RANGE, 121)[1::2, None, None]
    noises = np.geomspace(least_noise, 100, 121)[1::2, None]
    every, logs = np.array(list(itertools.product([0.0, 1.0], repeat=design.pixels))), []
    for z in every:
        lit = design.columns[z > 0].astype(float)
        values, vectors = np.linalg.eigh(lit.T @ lit)
        variances = spreads**2 * np.maximum(values, 0) + noises
        y, u = design.data @ vectors, lit.sum(axis=0) @ vectors
        precision = np.sum(u * u / variances, axis=2) + chain.MEAN_STD**-2
        pull = np.sum(u * y / variances, axis=2)
        grid = pull**2 / precision - np.log(precision) - np.sum(y * y / variances, axis=2)
        grid = (grid - np.log(variances).sum(axis=2)) / 2 + stats.norm.logcdf(pull / precision**0.5)
        prior = special.logsumexp(lit_logs @ z + dark_logs @ (1 - z))
        logs.append(prior + special.logsumexp(grid))
    return special.softmax(logs) @ every


def test_inclusion_probabilities_are_those_of_the_exact_posterior():
    rng = np.random.default_rng(3)
    columns = (rng.standard_normal((6, 8)) / 8**0.5).astype(np.float32)
    data = np.array([1.0, 1.3, 0, 0.6, 0, 0]) @ columns + 0.12 * rng.standard_normal(8)
    powers = np.sum(columns**2, axis=1)
    design = Design((2, 3), columns, powers, data.astype(np.float32), 8, 1.0, 1.0, np.zeros(0))
    exact = exact_inclusion(design, 1.5, 1e-4)
    assert np.sum((exact > 0.1) & (exact < 0.9)) >= 2

    sampler, lit = chain.Chain(design, supports.KernelField((2, 3), 1.5), rng), np.zeros(6)
    for _ in range(sweeps := 100_000):
        sampler.sweep(1e-4)
        lit += sampler.lit
    assert lit / sweeps == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize(("count", "uneven"), [(48, False), (90, True)])
def test_clustered_shapes_come_back_from_few_readings(count, uneven):
    errors = []
    for seed, shape in enumerate(2 * list(CLUSTERS.values())):
        truth = shape * (
            np.random.default_rng(seed).uniform(0.3, 1.5, shape.shape) if uneven else 1
        )
        case = gaussian_case(truth, count, seed)
        errors.append(nmse(cgi_rig.reconstruct(case.patterns, case.buckets, "gibbs").image, truth))
    assert np.mean(np.array(errors) < 0.005) >= 0.9


@pytest.mark.parametrize("solver", ["gibbs", "cluss"])
def test_a_seed_fixes_the_result(solver):
    case = gaussian_case(CLUSTERS["C"], 60, snr_db=10)
    first, again, other = (
        cgi_rig.reconstruct(case.patterns, case.buckets, solver, seed=seed, sweeps=200)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first.image, again.image)
    assert not np.array_equal(first.image, other.image)


def test_it_says_which_pixels_are_lit_and_how_surely():
    case = gaussian_case(CLUSTERS["C"], 90, snr_db=20)
    result = cgi_rig.reconstruct(case.patterns, case.buckets, "gibbs")
    assert np.array_equal(result.lit_probability > 0.5, case.truth > 0)
    assert result.noise_std == pytest.approx(case.noise_std, rel=0.3)
    assert np.mean(np.abs(result.image - case.truth) <= 3 * result.std) > 0.95
    assert result.r_hat < 1.2
    assert result.notes == ()


def test_chains_that_disagree_are_reported():
    case = measure(built_in("cells"), "random", 600, 30)
    result = cgi_rig.reconstruct(case.patterns, case.buckets, "gibbs")
    assert result.r_hat > 1.2
    assert "did not settle" in result.notes[0]


def test_offset_drift_dropouts_and_a_grey_ground_are_no_obstacle():
    truth = 0.2 + 0.8 * built_in("double-slit", (32, 32))
    case = measure(truth, "random", 400, 30)
    buckets, rows = spoil(case.buckets, "dropouts", np.random.default_rng(0))
    result = cgi_rig.reconstruct(case.patterns, buckets, "gibbs")
    assert set(rows) <= set(result.set_aside)
    assert psnr(result.image, truth) > 25


def test_chains_carry_on_as_readings_come():
    case = measure(built_in("double-slit", (32, 32)), "random", 240, 30)
    online = cgi_rig.OnlineSolver("gibbs")
    for start in range(0, 240, 20):
        online.add(case.patterns[start : start + 20], case.buckets[start : start + 20])
        if start >= 100:
            result = online.refresh()
    assert psnr(result.image, case.truth) > 35


def test_without_polyagamma_gibbs_says_how_to_get_it_and_cluss_works(monkeypatch):
    monkeypatch.setitem(sys.modules, "polyagamma", None)
    supports.polya_gamma_sampler.cache_clear()
    case = gaussian_case(CLUSTERS["C"], 60)
    with pytest.raises(cgi_rig.CgiRigError, match="pip install polyagamma"):
        cgi_rig.reconstruct(case.patterns, case.buckets, "gibbs")
    assert nmse(cgi_rig.reconstruct(case.patterns, case.buckets, "cluss").image, case.truth) < 0.005
