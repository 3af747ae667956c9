import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cgi_rig
from cgi_rig.solvers import checked_readings
from cgi_rig.solvers.checks.metrics import psnr
from cgi_rig.solvers.model.linear import measure_eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.priors.denoiser import SHIPPED_PATH, Denoiser
from tests.cases import built_in, measure, unlike_the_benchmark


def test_the_shipped_network_is_small():
    assert SHIPPED_PATH.stat().st_size <= 2_000_000


@given(st.tuples(st.integers(1, 30), st.integers(1, 30)), st.integers(-12, 12), st.floats(-50, 50))
def test_the_denoiser_takes_any_shape_and_ignores_units_and_offset(shape, exponent, offset):
    image, scale = np.random.default_rng(0).random((1, shape[0] * shape[1])), 10.0**exponent
    plain = Denoiser(shape).denoise(image, 0.1)
    moved = Denoiser(shape).denoise(scale * (image + offset), scale * 0.1)
    assert np.allclose(moved / scale - offset, plain, atol=1e-4)


def test_every_flip_of_the_denoiser_takes_noise_out():
    truth = built_in("letter", (40, 52))
    noisy = truth + 0.1 * np.random.default_rng(0).standard_normal(truth.shape)
    denoiser = Denoiser(truth.shape)
    images = [denoiser.denoise(noisy.reshape(1, -1), 0.1).reshape(truth.shape) for _ in range(8)]
    assert min(psnr(image, truth) for image in images) > 29
    assert len({image.tobytes() for image in images}) == 8


@pytest.mark.parametrize(("name", "truth", "family", "count"), unlike_the_benchmark())
def test_it_is_no_worse_than_vmp(name, truth, family, count):
    case = measure(truth, family, count, 30)
    ours, vmp = (cgi_rig.reconstruct(case.patterns, case.buckets, s) for s in ("learned", "vmp"))
    assert psnr(ours.image, truth) >= psnr(vmp.image, truth)


@pytest.mark.parametrize("count", [150, 500, 1000, 2500])
def test_amp_is_chosen_from_the_patterns_themselves(count):
    rng, shape = np.random.default_rng(0), (count, 32, 32)
    independent = rng.random(shape) < 0.3, rng.normal(size=shape), rng.integers(0, 256, shape)
    blocky = np.kron(rng.integers(0, 2, (count, 16, 16)), np.ones((2, 2)))
    families = [cgi_rig.make_patterns(name, 32, count) for name in ("speckle", "walsh", "fourier")]
    chosen = [
        measure_eigenvalues(Problem(checked_readings(patterns, np.zeros(count)))).random
        for patterns in (*independent, blocky, *families)
    ]
    assert chosen == [True] * 3 + [False] * 4
