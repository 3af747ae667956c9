"""What holds for both of the iterative solvers."""

import numpy as np
import pytest

import cgi_rig
from cgi_rig.solvers.checks.metrics import in_units_of, psnr
from tests.cases import CASES, benchmark_cases, built_in, measure, scenes_in, spoil

FLOORS_DB = {
    "vmp": {"R500": 19.7, "R1000": 22.7, "H500": 23.0, "H1000": 25.7},
    "learned": dict(zip(CASES, (23.5, 26.7, 22.5, 25.1, 28.3), strict=True)),
}
DOWN, ACROSS = np.indices((32, 32))
RADIUS_SQUARED = (DOWN - 16) ** 2 + (ACROSS - 16) ** 2
pytestmark = pytest.mark.parametrize("solver", FLOORS_DB)


def solve(solver, case, buckets=None, **options):
    buckets = case.buckets if buckets is None else buckets
    return cgi_rig.reconstruct(case.patterns, buckets, solver, **options)


def test_benchmark_floors(solver, shared_data):
    scenes = scenes_in(shared_data / "scenes")
    for name, floor_db in FLOORS_DB[solver].items():
        results = [(solve(solver, case), case.truth) for case in benchmark_cases(name, scenes)]
        assert np.mean([psnr(result.image, truth) for result, truth in results]) >= floor_db, name
        assert not any(result.set_aside.size for result, _ in results)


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
def test_every_family_and_shape(solver, family, shape, count, options, floor_db):
    case = measure(
        built_in("cells", shape), family, count, 60 if family == "raster" else 35, **options
    )
    assert psnr(solve(solver, case).image, case.truth) > floor_db


@pytest.mark.parametrize("family", ["fourier", "walsh"])
def test_more_clean_readings_give_a_better_image(solver, family):
    truth = 0.7 * built_in("cells", (32, 32)) + np.linspace(0, 0.3, 32)
    cases = [measure(truth, family, count, 100) for count in (30, 128, 512, 1024)]
    scores = [psnr(solve(solver, case).image, truth) for case in cases]
    assert scores == sorted(scores)
    assert scores[-1] > 35


def test_a_full_clean_basis_comes_back_almost_exactly(solver):
    truth = np.random.default_rng(0).random((32, 32))
    case = measure(truth, "walsh", 1024, 100)
    result = cgi_rig.reconstruct(case.patterns, case.buckets, solver, noise=case.noise_std)
    assert np.median(np.abs(result.image - truth)) < 0.01


@pytest.mark.parametrize("family", ["random", "walsh"])
def test_a_lamp_that_fades_by_a_third_costs_little(solver, family):
    case = measure(built_in(), family, 1000, 30)
    faded = solve(solver, case, case.buckets * np.linspace(1, 0.67, 1000)).image
    clean = solve(solver, case).image
    assert psnr(in_units_of(case.truth, faded), case.truth) > psnr(clean, case.truth) - 1


@pytest.mark.parametrize("family", ["random", "walsh"])
def test_offset_and_drift_cost_little(solver, family):
    case = measure(built_in(), family, 1000, 30)
    level = case.buckets.mean()
    dirty = case.buckets + level * (6 - 0.1 * np.linspace(0, 1, 1000) ** 2)
    assert (
        psnr(solve(solver, case, dirty).image, case.truth)
        > psnr(solve(solver, case).image, case.truth) - 0.3
    )


@pytest.mark.parametrize(("family", "count"), [("random", 700), ("random", 2000), ("walsh", 1024)])
def test_it_learns_the_noise_level(solver, family, count):
    case = measure(built_in("cells", (32, 32)), family, count, 15)
    assert solve(solver, case).noise_std == pytest.approx(case.noise_std, rel=0.35)


@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_units_only_scale_the_image(solver, factor):
    case = measure(built_in("chart", (32, 32)), "random", 400, 30)
    assert np.allclose(
        solve(solver, case, factor * case.buckets).image / factor,
        solve(solver, case).image,
        atol=2e-3,
    )


def test_raster_keeps_its_shading_and_says_what_it_assumed(solver):
    case = measure(np.linspace(0.2, 1, 400).reshape(20, 20), "raster", 400, 80)
    result = solve(solver, case)
    assert np.abs(result.image - case.truth).max() < 0.03
    assert "offset is taken as zero" in result.notes[0]


@pytest.mark.parametrize("level", [0.0, 0.7])
def test_a_blank_scene_comes_back_blank(solver, level):
    patterns = cgi_rig.make_patterns("random", 8, 30)
    buckets = level * np.asarray(patterns, float).sum((1, 2))
    assert np.allclose(cgi_rig.reconstruct(patterns, buckets, solver).image, level)


@pytest.mark.parametrize("family", ["random", "walsh"])
def test_online_refreshes_end_close_to_a_cold_solve(solver, family):
    case = measure(built_in("cells"), family, 1000, 30)
    online = cgi_rig.OnlineSolver(solver)
    for start in range(0, 1000, 60):
        online.add(case.patterns[start : start + 60], case.buckets[start : start + 60])
        image = online.refresh().image
    cold = solve(solver, case).image
    assert not np.array_equal(image, cold)
    assert psnr(image, case.truth) > psnr(cold, case.truth) - 0.5
    assert np.allclose(online.finish().image, cold, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "fault"),
    [("random", "dropouts"), ("random", "spikes"), ("speckle", "spikes"), ("walsh", "dropouts")],
)
def test_outliers_are_set_aside_and_reported(solver, family, fault):
    case = measure(0.2 + 0.8 * built_in("cells"), family, 1000, 30)
    dirty, rows = spoil(case.buckets, fault, np.random.default_rng(1))
    result = solve(solver, case, dirty)
    assert set(rows) <= set(result.set_aside)
    assert len(result.set_aside) <= len(rows) + 3
    clean = solve(solver, case).image
    assert psnr(in_units_of(case.truth, result.image), case.truth) > psnr(clean, case.truth) - 1


@pytest.mark.parametrize("family", ["walsh", "fourier"])
@pytest.mark.parametrize(
    "target",
    [
        lambda y, x: x // 4 % 2,
        lambda y, x: (x // 8 + y // 8) % 2,
        lambda y, x: (x % 6 < 3) & (y > 20),
        lambda y, x: (x // 4 % 2) * (1 + y / 64) / 2,
    ],
)
def test_a_ruling_is_not_taken_for_outliers(solver, family, target):
    case = measure(1.0 * target(*np.indices((64, 64))), family, 1000, 30)
    assert not solve(solver, case).set_aside.size


def test_each_readings_own_noise_level_is_used(solver):
    case = measure(built_in("cells", (32, 32)), "random", 600, 60)
    noise = np.where(np.arange(600) % 2, 0.05, 5.0)
    buckets = case.buckets + noise * np.random.default_rng(0).standard_normal(600)
    told, untold = (solve(solver, case, buckets, noise=given).image for given in (noise, None))
    assert psnr(told, case.truth) > psnr(untold, case.truth) + 2


def test_multiplicative_noise_costs_no_more_than_additive(solver):
    case = measure(built_in("cells"), "random", 1000, 100)
    wobble = 0.002 * np.random.default_rng(0).standard_normal(1000)
    times, plus = case.buckets * (1 + wobble), case.buckets + case.buckets.mean() * wobble
    scores = [psnr(solve(solver, case, buckets).image, case.truth) for buckets in (times, plus)]
    assert scores[0] > max(scores[1] - 0.3, 18)


@pytest.mark.parametrize("name", ["R1000", "H1000"])
def test_error_bars_cover_and_rank_the_errors(solver, shared_data, name):
    covered, ratios = [], []
    for case in benchmark_cases(name, scenes_in(shared_data / "scenes")):
        result = solve(solver, case)
        error, (low, high) = (
            np.abs(result.image - case.truth),
            np.quantile(result.std, [0.25, 0.75]),
        )
        covered.append(np.mean(error < 1.645 * result.std))
        ratios.append(error[result.std > high].mean() / error[result.std < low].mean())
    assert 0.85 < np.mean(covered) < 0.95
    assert np.mean(ratios) > (2 if solver == "learned" else 1.5)


@pytest.mark.parametrize("family", ["random", "walsh", "raster"])
def test_quality_tells_an_image_from_shuffled_readings(solver, family):
    case = measure(built_in("cells", (32, 32)), family, 1024 if family == "raster" else 500, 50)
    good = solve(solver, case)
    shuffled = solve(solver, case, np.random.default_rng(0).permutation(case.buckets))
    assert (good.has_image, shuffled.has_image) == (True, False)
    assert good.quality > 0.6
    assert shuffled.quality < 0.2


def test_walsh_readings_in_another_order_carry_no_image(solver):
    case = measure(built_in("cells", (32, 32)), "walsh", 1024, 40, order="natural")
    wrong = cgi_rig.make_patterns("walsh", 32, order="zigzag")
    assert cgi_rig.reconstruct(wrong, case.buckets, solver).has_image is False


def test_too_few_readings_leave_the_quality_unknown(solver):
    result = solve(solver, measure(built_in("cells", (8, 8)), "random", 20, 30))
    assert np.isnan(result.quality)
    assert result.has_image is None


def noisy(patterns, truth):
    noise = 0.01 * np.random.default_rng(0).standard_normal(len(patterns))
    return np.tensordot(patterns, truth, 2) + noise


def relative_error(result, truth):
    return np.linalg.norm(result.image - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("beam", [np.exp(-RADIUS_SQUARED / 400), RADIUS_SQUARED < 220])
def test_patterns_with_a_beam_profile_or_an_aperture(solver, beam, seed):
    patterns = beam * np.random.default_rng(seed).integers(0, 2, (400, 32, 32))
    truth = built_in("cells", (32, 32))
    result = cgi_rig.reconstruct(patterns, noisy(patterns, truth), solver)
    assert np.abs(result.image - truth)[RADIUS_SQUARED < 200].mean() < 0.12
    assert result.has_image


@pytest.mark.parametrize("fill", [0.1, 0.2, 0.3, 0.5])
def test_the_readings_that_light_a_pinhole_are_not_outliers(solver, fill):
    patterns, truth = np.random.default_rng(0).random((400, 32, 32)) < fill, RADIUS_SQUARED == 0
    assert (
        relative_error(cgi_rig.reconstruct(patterns, noisy(patterns, truth), solver), truth) < 0.2
    )


@pytest.mark.parametrize(
    ("family", "count", "truth"),
    [
        ("fourier", 1024, ACROSS // 3 % 2),
        ("walsh", 1024, (ACROSS // 4 + DOWN // 4) % 2),
        ("raster", 1024, RADIUS_SQUARED == 0),
    ],
)
def test_a_picture_that_rests_on_a_few_readings_is_kept_and_not_denied(
    solver, family, count, truth
):
    patterns = cgi_rig.make_patterns(family, 32, count)
    result = cgi_rig.reconstruct(patterns, noisy(patterns, truth), solver)
    assert relative_error(result, truth) < 0.2
    assert result.has_image is not False


@pytest.mark.parametrize("twin", [lambda patterns: patterns, lambda patterns: 1 - patterns])
def test_repeating_the_wrong_patterns_does_not_make_them_right(solver, twin):
    wrong, shown = np.random.default_rng(0).integers(0, 2, (2, 200, 32, 32))
    buckets = noisy(np.concatenate([shown, twin(shown)]), built_in("cells", (32, 32)))
    result = cgi_rig.reconstruct(np.concatenate([wrong, twin(wrong)]), buckets, solver)
    assert result.has_image is False


@pytest.mark.parametrize("count", [30, 60])
def test_error_bars_are_wide_with_very_few_readings(solver, count):
    case = measure(built_in("cells", (32, 32)), "random", count, 40)
    result = solve(solver, case)
    assert np.mean(np.abs(result.image - case.truth) < 1.645 * result.std) > 0.6


def test_the_online_solver_survives_a_reused_buffer(solver):
    patterns, truth = np.random.default_rng(0).random((400, 32, 32)), built_in("letter", (32, 32))
    online, buffer = cgi_rig.OnlineSolver(solver), np.empty((200, 32, 32))
    for batch in (patterns[:200], patterns[200:]):
        buffer[:] = batch
        online.add(buffer, noisy(batch, truth))
    assert relative_error(online.refresh(), truth) < 0.3


@pytest.mark.parametrize(("family", "count"), [("walsh", 60), ("speckle", 100), ("random", 200)])
def test_a_few_readings_already_show_something(solver, family, count):
    truth = built_in("letter")
    blank_db = psnr(np.full_like(truth, truth.mean()), truth)
    assert psnr(solve(solver, measure(truth, family, count, 40)).image, truth) > blank_db + 2
