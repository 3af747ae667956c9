import numpy as np
from scipy import special

import cgi_rig
from cgi_rig.solvers import checked_readings
from cgi_rig.solvers.checks.metrics import psnr
from cgi_rig.solvers.priors import patch_prior
from cgi_rig.solvers.priors.dictionary import shipped_dictionary
from cgi_rig.solvers.vmp_dense import dense_vmp
from tests.cases import built_in, measure


def solve(case, buckets=None):
    return cgi_rig.reconstruct(case.patterns, case.buckets if buckets is None else buckets, "vmp")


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
