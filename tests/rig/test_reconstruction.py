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
