import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgi_calibration.hum import fit_hum
from cgi_calibration.response import fit_gamma
from cgi_calibration.signal import Signal, bin_edges
from cgi_calibration.spikes import remove_spikes
from cgi_calibration.timing import find_boundary, find_shift, fit_flips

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


@given(st.floats(5, 15))
def test_a_shift_is_found_to_a_small_part_of_a_bin(shift):
    signal = np.diff(np.clip(np.arange(61.0), 10 + shift, 30 + shift))
    assert find_shift(signal, np.repeat([-1, 1, -1], [10, 20, 10])) == pytest.approx(
        shift, abs=0.02
    )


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
    fitted = fit_hum(binned, edges_s, TRAIN)
    assert np.abs((fitted.means(edges_s) - hum).mean(axis=1)).max() < 2e-4
    assert not fit_hum(binned - hum, edges_s, TRAIN).lines_hz.size


def test_a_spike_is_found_and_left_out_of_its_frames_level():
    rng = np.random.default_rng(0)
    levels = rng.uniform(0.4, 0.6, 40)
    binned = np.outer(levels, TRAIN) + rng.normal(0, 1e-3, (40, 32))
    binned[7, 3:5] += 0.5
    mended, spiked = remove_spikes(binned, TRAIN, 1e-4)
    assert list(np.flatnonzero(spiked)) == [7]
    assert np.allclose(mended, levels, atol=1e-3)


@given(st.floats(0.5, 3))
def test_gamma_comes_back_from_a_power_law(gamma):
    greys = np.array([0.3, 0.5, 0.8])
    assert fit_gamma(greys, greys**gamma) == pytest.approx(gamma)
