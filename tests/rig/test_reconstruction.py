import numpy as np
import pytest

import cgi_rig
from cgi_rig.errors import InputError
from tests.cases import built_in, measure

PATTERNS = np.asarray(cgi_rig.make_patterns("random", 8, 20))
BUCKETS = np.arange(20.0)


def spoilt(array, value):
    array = array.copy()
    array[7] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((PATTERNS, BUCKETS[:-1]), {}, "20 patterns, but the buckets have shape"),
        ((PATTERNS.reshape(20, 64), BUCKETS), {}, "count, height, width"),
        ((PATTERNS, spoilt(BUCKETS, np.nan)), {}, "first at position 7"),
        ((spoilt(PATTERNS, np.inf), BUCKETS), {}, "Pattern 7"),
        ((spoilt(PATTERNS, np.nan), BUCKETS), {}, "Pattern 7"),
        ((PATTERNS, np.ma.masked_equal(BUCKETS, 3)), {}, "masked"),
        ((PATTERNS * 1j, BUCKETS), {}, "real numbers"),
        ((PATTERNS * 0, BUCKETS), {}, "zero everywhere"),
        ((PATTERNS[:2], BUCKETS[:2]), {}, "at least 4"),
        ((PATTERNS,), {}, "patterns and buckets"),
        ((PATTERNS, BUCKETS), {"solver": "vpm"}, "choose from"),
        ((PATTERNS, BUCKETS), {"first": 21}, "there are 20"),
        ((PATTERNS, BUCKETS), {"first": 10.5}, "first is 10.5: use a whole number"),
        ((PATTERNS, BUCKETS), {"noise": np.ones((20, 2))}, "one for each bucket"),
        ((PATTERNS, BUCKETS), {"weight": 2}, "no option 'weight'"),
        ((PATTERNS, BUCKETS), {"solver": "vmp", "dictionary": np.eye(64)}, "cgi-rig train"),
    ],
)
def test_bad_input_names_the_cause(arguments, options, message):
    with pytest.raises(InputError, match=message):
        cgi_rig.reconstruct(*arguments, **options)


@pytest.mark.parametrize(("dtype", "on"), [(bool, 1), (np.uint8, 255), (np.int8, 3)])
def test_the_image_is_in_bucket_units_per_unit_of_pattern(dtype, on):
    case = measure(built_in("letter", (16, 16)), "random", 200, 40)
    plain = cgi_rig.reconstruct(case.patterns, case.buckets).image
    image = cgi_rig.reconstruct((on * case.patterns).astype(dtype), case.buckets).image
    assert np.allclose(image * on, plain, atol=2e-3)


def test_correlation_is_the_covariance_of_buckets_and_pixels():
    case = measure(built_in("letter", (16, 16)), "random", 3000, 30)
    result = cgi_rig.reconstruct(case.patterns, case.buckets, "correlation")
    covariance = np.tensordot(case.buckets - case.buckets.mean(), case.patterns, 1)
    assert np.corrcoef(result.image.ravel(), covariance.ravel())[0, 1] == pytest.approx(1)
    assert np.abs(result.image - case.truth).mean() < 0.15
    assert result.std is None


@pytest.mark.parametrize(
    "call",
    [
        lambda: cgi_rig.make_patterns("walsh", 32.0),
        lambda: cgi_rig.make_patterns("walsh", "32"),
        lambda: cgi_rig.make_patterns("walsh", (8, 8, 8)),
        lambda: cgi_rig.make_patterns("walsh", 8, 1e3),
        lambda: cgi_rig.make_patterns("random", 8, seed=0.5),
        lambda: cgi_rig.make_patterns("speckle", 8, grain_px="2"),
        lambda: cgi_rig.doctor(cgi_rig.simulated_rig(), 32.0),
        lambda: cgi_rig.import_run("unwritten", PATTERNS, BUCKETS, shift=1.5),
        lambda: cgi_rig.acquire("unwritten", cgi_rig.simulated_rig(), PATTERNS, notes={"x": [1]}),
        lambda: cgi_rig.read_trace("unwritten", "0"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call):
    with pytest.raises(InputError, match=r"number|height"):
        call()


def test_each_channel_gets_the_image_that_it_would_alone():
    cases = [measure(built_in(name, (16, 16)), "random", 200, 30) for name in ("letter", "cells")]
    patterns = cases[0].patterns
    both = cgi_rig.reconstruct(patterns, np.column_stack([case.buckets for case in cases]))
    alone = [cgi_rig.reconstruct(patterns, case.buckets) for case in cases]
    assert np.array_equal(both.image, np.dstack([result.image for result in alone]))
    assert np.array_equal(both.std[..., 1], alone[1].std)
    assert both.has_image
