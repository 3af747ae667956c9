import numpy as np
import pytest
from scipy import linalg, ndimage

from cgi_rig import make_patterns
from cgi_rig.errors import InputError


def signed(family, shape, **options):
    return np.asarray(make_patterns(family, shape, pairs=True, **options), dtype=float)


def sign_changes(values, axis):
    return np.count_nonzero(np.diff(values, axis=axis), axis=axis)


def test_natural_order_is_sylvesters_matrix():
    assert np.array_equal(
        signed("walsh", (4, 16), order="natural").reshape(64, 64), linalg.hadamard(64)
    )


def test_sequency_order_adds_one_sign_change_a_pattern():
    flat = signed("walsh", (8, 4), order="sequency").reshape(32, 32)
    assert list(sign_changes(flat, 1)) == list(range(32))


def test_zigzag_order_is_that_of_jpeg():
    patterns = signed("walsh", 8)
    place = 8 * sign_changes(patterns[:, :, 0], 1) + sign_changes(patterns[:, 0, :], 1)
    assert list(place[:12]) == [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25]
    assert sorted(place) == list(range(64))


def test_cake_cutting_order_has_ever_more_pieces():
    patterns = signed("walsh", (8, 16), order="cake-cutting")
    pieces = [ndimage.label(p > 0)[1] + ndimage.label(p < 0)[1] for p in patterns]
    assert pieces == sorted(pieces)


@pytest.mark.parametrize("shape", [(6, 6), (5, 7), (4, 9), (1, 8)])
def test_fourier_patterns_are_a_complete_orthogonal_set(shape):
    flat = signed("fourier", shape).reshape(np.prod(shape), -1)
    products = flat @ flat.T
    assert np.diag(products).min() > 0.49 * len(flat)
    assert np.allclose(products, np.diag(np.diag(products)), atol=1e-4)


def test_fourier_patterns_start_with_the_coarsest_cosine_and_sine():
    patterns, phase = np.asarray(make_patterns("fourier", (4, 16), 3)), np.arange(16) * np.pi / 8
    assert np.allclose(
        patterns[:, 0], [np.ones(16), 0.5 + np.cos(phase) / 2, 0.5 - np.sin(phase) / 2], atol=1e-6
    )


def test_dithering_keeps_local_brightness():
    grey, dithered = (np.asarray(make_patterns("fourier", 64, 5, dither=d)) for d in (False, True))
    assert set(np.unique(dithered)) == {0, 1}
    assert np.abs(ndimage.gaussian_filter(grey - dithered, (0, 3, 3))).mean() < 0.01


def test_raster_lights_each_pixel_in_turn():
    assert np.array_equal(np.asarray(make_patterns("raster", (3, 5))).reshape(15, 15), np.eye(15))


@pytest.mark.parametrize("grain_px", [4, 8])
def test_speckle_correlation_halves_at_half_a_grain(grain_px):
    patterns = np.asarray(make_patterns("speckle", 64, 100, grain_px=grain_px))
    moved = np.roll(patterns, grain_px // 2, axis=2)
    assert np.corrcoef(patterns.ravel(), moved.ravel())[0, 1] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("family", ["random", "speckle"])
def test_a_seeded_pattern_is_the_same_however_it_is_reached(family):
    patterns = make_patterns(family, (9, 11), 20, seed=3)
    assert np.array_equal(patterns[17], np.asarray(patterns)[17])
    assert not np.array_equal(patterns[17], make_patterns(family, (9, 11), 20, seed=4)[17])


def test_a_count_beyond_a_basis_starts_it_again():
    patterns = make_patterns("walsh", 4, 20)
    assert np.array_equal(patterns[16:], patterns[:4])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("welsh",), {}, "did you mean 'walsh'"),
        (("walsh", (48, 64)), {}, "use 64x64"),
        (("walsh",), {"order": "spiral"}, "zigzag, sequency"),
        (("random",), {"order": "zigzag"}, "has no order"),
        (("speckle", 16), {"grain_px": 40}, "1 to 8"),
        (("random", 5000), {}, "1 to 2048"),
        (("random", 64, 0), {}, "out of range"),
        (("speckle", 1024, 100_000), {}, "GiB"),
    ],
)
def test_impossible_requests_name_the_remedy(arguments, options, message):
    with pytest.raises(InputError, match=message):
        make_patterns(*arguments, **options)
