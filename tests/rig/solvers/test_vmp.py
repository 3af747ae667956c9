import numpy as np
import pytest
from scipy import special

import cgi_rig
from cgi_rig.solvers import checked_readings, patch_prior
from cgi_rig.solvers.dictionary import shipped_dictionary
from cgi_rig.solvers.metrics import psnr
from cgi_rig.solvers.vmp_dense import dense_vmp
from tests.cases import benchmark_cases, built_in, measure, scenes_in


def solve(case, buckets=None):
    return cgi_rig.reconstruct(case.patterns, case.buckets if buckets is None else buckets, "vmp")


@pytest.mark.parametrize(
    ("name", "floor_db"), [("R500", 19.7), ("R1000", 22.7), ("H500", 23.0), ("H1000", 25.7)]
)
def test_benchmark_floors(shared_data, name, floor_db):
    cases = benchmark_cases(name, scenes_in(shared_data / "scenes"))
    assert np.mean([psnr(solve(case).image, case.truth) for case in cases]) >= floor_db


def test_it_is_no_worse_than_the_dense_update():
    case = measure(built_in("letter", (32, 32)), "random", 350, 30)
    dense = psnr(dense_vmp(checked_readings(case.patterns, case.buckets)), case.truth)
    assert 15 < dense <= psnr(solve(case).image, case.truth)


def test_bessel_ratios_match_scipy():
    omega = np.geomspace(1e-4, 1e4, 50)
    order = patch_prior.ORDER
    ratio = patch_prior.bessel_ratio(omega)
    assert np.allclose(ratio, omega * special.kve(order + 1, omega) / special.kve(order, omega))
    below = omega * special.kve(order - 1, omega) / special.kve(order, omega)
    assert np.allclose(ratio - 2 * order, below)


def test_message_passing_finds_the_mean_that_the_full_covariance_gives():
    rng = np.random.default_rng(0)
    atoms = shipped_dictionary()
    gram = atoms.T @ atoms
    matches = (rng.normal(size=(1, 64)) @ atoms).astype(np.float32)
    precisions = np.append(0, rng.uniform(1, 20, 63)).astype(np.float32)
    codes, overlaps = np.zeros_like(matches), gram - np.diag(np.diag(gram))
    for _ in range(200):
        patch_prior._pass_messages(
            matches,
            overlaps,
            np.float32(0.1),
            patch_prior._bessel_table(),
            codes,
            np.zeros_like(codes),
            precisions[None].copy(),
            np.ones_like(codes),
        )
    assert np.allclose(
        codes[0], np.linalg.solve(gram + 0.1 * np.diag(precisions), matches[0]), atol=1e-3
    )


@pytest.mark.parametrize(
    ("family", "shape", "count", "options", "floor_db"),
    [
        ("random", (37, 50), 900, {}, 23),
        ("random", (16, 16), 700, {}, 33),
        ("speckle", (40, 40), 800, {"grain_px": 3}, 22),
        ("walsh", (32, 64), 700, {"order": "cake-cutting"}, 22),
        ("fourier", (45, 33), 600, {}, 24),
        ("fourier", (48, 48), 700, {"dither": True}, 24),
        ("raster", (30, 20), 600, {}, 30),
    ],
)
def test_every_family_and_shape(family, shape, count, options, floor_db):
    case = measure(
        built_in("cells", shape), family, count, 60 if family == "raster" else 35, **options
    )
    assert psnr(solve(case).image, case.truth) > floor_db


@pytest.mark.parametrize("family", ["fourier", "walsh"])
def test_more_clean_readings_give_a_better_image(family):
    truth = 0.7 * built_in("cells", (32, 32)) + np.linspace(0, 0.3, 32)
    cases = [measure(truth, family, count, 100) for count in (30, 128, 512, 1024)]
    scores = [psnr(solve(case).image, truth) for case in cases]
    assert scores == sorted(scores)
    assert scores[-1] > 35


def test_a_full_clean_basis_comes_back_almost_exactly():
    truth = np.random.default_rng(0).random((32, 32))
    case = measure(truth, "walsh", 1024, 100)
    result = cgi_rig.reconstruct(case.patterns, case.buckets, "vmp", noise=case.noise_std)
    assert np.median(np.abs(result.image - truth)) < 0.01


@pytest.mark.parametrize("family", ["random", "walsh"])
def test_offset_and_drift_cost_little(family):
    case = measure(built_in(), family, 1000, 30)
    level = case.buckets.mean()
    dirty = case.buckets + level * (6 - 0.1 * np.linspace(0, 1, 1000) ** 2)
    assert psnr(solve(case, dirty).image, case.truth) > psnr(solve(case).image, case.truth) - 0.3


@pytest.mark.parametrize(("family", "count"), [("random", 700), ("random", 2000), ("walsh", 1024)])
def test_it_learns_the_noise_level(family, count):
    case = measure(built_in("cells", (32, 32)), family, count, 15)
    assert solve(case).noise_std == pytest.approx(case.noise_std, rel=0.35)


@pytest.mark.parametrize("factor", [1e-9, -1.0, 1e12])
def test_units_only_scale_the_image(factor):
    case = measure(built_in("chart", (32, 32)), "random", 400, 30)
    assert np.allclose(
        solve(case, factor * case.buckets).image / factor, solve(case).image, atol=2e-3
    )


def test_std_is_larger_where_the_image_is_more_wrong():
    case = measure(built_in("letter"), "random", 800, 30)
    result = solve(case)
    error, unsure = np.abs(result.image - case.truth), result.std > np.quantile(result.std, 0.75)
    assert error[unsure].mean() > 2 * error[~unsure].mean()


def test_raster_keeps_its_shading_and_says_what_it_assumed():
    case = measure(np.linspace(0.2, 1, 400).reshape(20, 20), "raster", 400, 80)
    result = solve(case)
    assert np.abs(result.image - case.truth).max() < 0.03
    assert "offset is taken as zero" in result.notes[0]


@pytest.mark.parametrize("level", [0.0, 0.7])
def test_a_blank_scene_comes_back_blank(level):
    patterns = cgi_rig.make_patterns("random", 8, 30)
    image = cgi_rig.reconstruct(patterns, level * np.asarray(patterns, float).sum((1, 2))).image
    assert np.allclose(image, level)


@pytest.mark.parametrize("family", ["random", "walsh"])
def test_online_refreshes_end_close_to_a_cold_solve(family):
    case = measure(built_in("cells"), family, 1000, 30)
    online = cgi_rig.OnlineSolver("vmp")
    for start in range(0, 1000, 60):
        online.add(case.patterns[start : start + 60], case.buckets[start : start + 60])
        image = online.refresh().image
    cold = solve(case).image
    assert not np.array_equal(image, cold)
    assert psnr(image, case.truth) > psnr(cold, case.truth) - 0.2
