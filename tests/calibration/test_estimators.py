import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgi_calibration.hum import Light
from cgi_calibration.response import fit_gamma
from cgi_calibration.signal import Signal, bin_edges
from cgi_calibration.slips import Evidence, lag_chances
from cgi_calibration.spikes import find_spikes
from cgi_calibration.timing import count_refreshes, find_boundary, fit_flips
from cgi_calibration.track import Track

TRAIN = np.repeat([1.6, 1.2, 0.0, 1.2], 8)


@given(st.lists(st.integers(0, 500), min_size=2, max_size=2, unique=True))
def test_a_mean_counts_parts_of_samples(tenths):
    samples, (start, stop) = np.random.default_rng(0).normal(size=50), sorted(tenths)
    (mean,) = Signal(samples, 100.0, 2.0).means(2 + np.array([start, stop]) / 1000)
    assert mean == pytest.approx(np.repeat(samples, 10)[start:stop].mean())


@given(st.floats(50, 144), st.integers(0, 99))
def test_the_period_survives_late_flips_and_jitter(refresh_hz, seed):
    rng = np.random.default_rng(seed)
    refreshes = np.cumsum(1 + (rng.random(80) < 0.1))
    grid = fit_flips(5 + refreshes / refresh_hz + rng.exponential(2e-4, 80))
    assert 1 / grid.period_s == pytest.approx(refresh_hz, rel=4e-4)


@given(st.integers(0, 31))
def test_the_boundary_is_between_frames_and_not_in_a_gap_within_one(late):
    levels = np.random.default_rng(0).integers(0, 2, 60)
    binned = np.roll(np.outer(levels, TRAIN), late)
    assert find_boundary(binned) == pytest.approx(late / 32)


def test_a_host_that_wakes_late_has_missed_no_refresh():
    flips_s = (np.arange(12) + np.array([0, 0, 0.7, 0, 0, 0, 1, 1, 1, 1.6, 1, 1])) / 60
    assert list(np.diff(count_refreshes(flips_s, 1 / 60))) == [1] * 5 + [2] + [1] * 5


@given(st.integers(0, 99))
def test_the_chances_of_the_lags_add_up_and_follow_the_evidence(seed):
    lags = np.where(np.arange(30) < np.random.default_rng(seed).integers(5, 25), 1, 2)
    density = np.where(lags[:, None] == np.arange(4), 1, 1e-3)
    chances = lag_chances(Evidence(density, density, density), 0.01)
    assert np.allclose(chances.sum(axis=1), 1)
    assert np.array_equal(chances.argmax(axis=1), lags)


@pytest.mark.parametrize("wander", [0, 3])
def test_a_track_knows_how_well_it_foretells(wander):
    rng, times_s = np.random.default_rng(0), np.arange(400) / 4
    values = 0.5 * times_s + wander * np.cumsum(rng.normal(size=400)) + rng.normal(size=400)
    track, sigmas = Track(times_s[:30], values[:30], 0.01), []
    for k in range(30, 400):
        level, variance = track.at(times_s[k : k + 1])
        sigmas.append((values[k] - level) / np.sqrt(variance))
        track.add(times_s[k : k + 1], values[k : k + 1])
    assert np.std(sigmas) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("line_hz", "refresh_hz"), [(100.05, 60), (50, 60), (119.9, 144), (60, 75)]
)
def test_hum_is_measured_under_bright_frames(line_hz, refresh_hz):
    rng = np.random.default_rng(0)
    edges_s = bin_edges(np.arange(60) / refresh_hz, 1 / refresh_hz, 32)
    hum = (
        np.diff(0.05 * np.sin(2 * np.pi * line_hz * edges_s + 1))
        * 32
        * refresh_hz
        / (2 * np.pi * line_hz)
    )
    binned = np.outer(rng.random(60), TRAIN) + hum + rng.normal(0, 1e-4, hum.shape)
    shapes = np.linalg.qr(np.column_stack([TRAIN, np.ones(32)])).Q

    def fitted(binned):
        light = Light(Signal(binned.ravel(), 32 * refresh_hz))
        return light.refitted(edges_s[:, 0], 1 / refresh_hz, shapes, 2)

    assert np.abs((fitted(binned).means(edges_s) - binned + hum).mean(axis=1)).max() < 2e-4
    assert not fitted(binned - hum).hum.present


def test_a_spike_is_found():
    rng = np.random.default_rng(0)
    levels = rng.uniform(0.4, 0.6, 40)
    binned = np.outer(levels, TRAIN) + rng.normal(0, 1e-3, (40, 32))
    binned[7, 3:5] += 0.5
    assert list(np.flatnonzero(find_spikes(binned, TRAIN, 1e-4, 20))) == [7]


@given(st.floats(0.5, 3))
def test_gamma_comes_back_from_a_power_law(gamma):
    greys = np.array([0.3, 0.5, 0.8])
    assert fit_gamma(greys, greys**gamma) == pytest.approx(gamma)
