import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cgi_rig
from cgi_rig.patterns import FAMILIES, as_patterns, make_patterns, operator_for
from cgi_rig.patterns.stack import join
from cgi_rig.patterns.walsh import Walsh


@st.composite
def stacks(draw, family):
    sides = st.sampled_from([1, 2, 4, 8, 16, 64]) if family == "walsh" else st.integers(4, 19)
    shape, count = (draw(sides), draw(sides)), draw(st.integers(1, 70))
    return make_patterns(family, shape, count, pairs=draw(st.booleans()))


def assert_acts_like(operator, array, seed):
    rng = np.random.default_rng(seed)
    matrix = array.reshape(len(array), -1).astype(float)
    image, weights = rng.normal(size=matrix.shape[1]), rng.normal(size=len(matrix))
    tolerance = 1e-4 * np.abs(matrix).max()
    assert np.allclose(operator.forward(image), matrix @ image, atol=tolerance)
    assert np.allclose(operator.adjoint(weights), weights @ matrix, atol=tolerance)
    assert operator.forward(image) @ weights == pytest.approx(
        image @ operator.adjoint(weights), abs=10 * tolerance
    )


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"adaptive", "designed"}))
@given(data=st.data(), seed=st.integers(0, 99))
def test_a_familys_operator_is_its_matrix_and_has_its_adjoint(family, data, seed):
    patterns = data.draw(stacks(family))
    assert_acts_like(operator_for(patterns), np.asarray(patterns), seed)


@given(
    levels=st.sampled_from([(0, 1), (-1, 1), (0, 255), (3, 7), (0, 1, 2), (-5, 0, 1, 9), (4,)]),
    dtype=st.sampled_from([np.int16, np.float16, np.float32, np.float64]),
    shape=st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 9)),
    seed=st.integers(0, 99),
)
def test_any_array_keeps_its_values(levels, dtype, shape, seed):
    array = np.random.default_rng(seed).choice(levels, shape).astype(dtype)
    array.flat[0] = levels[-1]
    patterns = as_patterns(array)
    assert np.allclose(np.asarray(patterns), array, atol=1e-5)
    assert_acts_like(operator_for(patterns), array, seed)


def test_an_array_of_walsh_patterns_gets_the_fast_transform():
    array = np.asarray(make_patterns("walsh", (8, 16), 50, order="cake-cutting"))
    assert isinstance(as_patterns(array).source, Walsh)
    array[-1, 3, 5] = 1 - array[-1, 3, 5]
    assert np.array_equal(np.asarray(as_patterns(array)), array)


@pytest.mark.parametrize(
    "key",
    [3, -1, slice(2, 9, 3), [4, 4, 0], np.arange(12) % 2 == 0, (2, 1), (slice(3), 0, 1), (..., 2)],
)
def test_a_lazy_stack_is_indexed_like_an_array(key):
    patterns = make_patterns("random", (4, 6), 12, pairs=True)
    assert np.array_equal(patterns[key], np.asarray(patterns)[key])


@pytest.mark.parametrize("second", ["walsh", "random", "fourier"])
def test_stacks_of_different_kinds_join(second):
    first, later = make_patterns("walsh", 8, 5), make_patterns(second, 8, 7)
    assert np.allclose(np.asarray(join(first, later)), np.concatenate([first, later]))


@pytest.mark.parametrize("family", ["random", "speckle", "walsh", "fourier"])
def test_scipy_can_use_the_operator_as_its_matrix(family):
    patterns, rng = make_patterns(family, (4, 8), 20), np.random.default_rng(0)
    ours, matrix = cgi_rig.operator(patterns), np.reshape(patterns, (20, 32))
    images, weights = rng.normal(size=(32, 3)) * (1 + 2j), rng.integers(9, size=20)
    assert (ours.shape, ours.image_shape) == ((20, 32), (4, 8))
    assert np.allclose(ours @ images, matrix @ images, atol=1e-4)
    assert np.allclose(ours.T @ weights, weights @ matrix, atol=1e-4)
