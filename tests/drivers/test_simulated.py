"""The simulated bench, against the meaning of each of its settings."""

import numpy as np
import pytest

from cgi_drivers.simulated.scenes import SCENES
from cgi_rig import simulated_rig
from cgi_rig.rig.devices import open_devices

CLEAN = dict.fromkeys(
    ("flicker", "drift", "ambient_v", "hum_v", "noise_v", "black_level", "clock_ppm", "lag_ms"), 0
)
RATE_HZ = 50_000


def trace(greys, gain_db=30, on_light=None, **settings):
    """The samples and flip times of uniform frames. The first flip is at 1/60 s."""
    rig = simulated_rig(**CLEAN | {"flip_jitter_ms": 0} | settings)
    rig = rig.with_settings({"detector.gain_db": gain_db})
    with open_devices(rig, (8, 8), on_light) as devices:
        flips = [devices.projector.show(np.full((8, 8), grey, np.uint8)) for grey in greys]
        chunks = list(iter(devices.detector.read, None))
    return np.concatenate([chunk.samples[0] for chunk in chunks]), np.array(flips)


def steady(grey, **settings):
    return trace([grey] * 70, **settings)[0][5000:55_000]


@pytest.mark.parametrize("scene", SCENES)
def test_white_peaks_at_light_v_through_any_scene(scene):
    assert steady(255, scene=scene, light_v=2.5).max() == pytest.approx(2.5, abs=1e-3)


def test_light_is_a_pulse_train():
    assert np.mean(steady(255, duty=0.8) < 0.01) == pytest.approx(0.2, abs=0.01)


def test_gamma_black_level_and_dimming_set_a_greys_light():
    white, half = steady(255).mean(), (128 / 255) ** 2
    assert steady(128, gamma=2).mean() / white == pytest.approx(half, rel=1e-3)
    assert steady(0, black_level=0.1).mean() / white == pytest.approx(0.1, rel=1e-3)
    dimmed = steady(128, gamma=2, dimming=0.4).mean() / white
    assert dimmed == pytest.approx(half * (1 - 0.4 * (1 - half)), rel=1e-3)


def test_first_light_comes_one_lag_after_the_flip_on_the_cards_clock():
    samples, flips = trace([0] * 60 + [255] * 20, lag_ms=47, clock_ppm=1000)
    assert np.argmax(samples > 1) == pytest.approx((flips[60] + 0.047) * RATE_HZ * 1.001, abs=1)


def test_room_light_hum_and_noise():
    samples = steady(0, ambient_v=0.5, hum_v=0.1, mains_hz=60)
    spectrum = np.abs(np.fft.rfft(samples)) / len(samples)
    assert (spectrum[0], 2 * spectrum[120]) == pytest.approx((0.5, 0.1), rel=1e-2)
    assert steady(0, noise_v=0.02).std() == pytest.approx(0.02, rel=0.02)


def test_drift_and_flicker():
    def frame_levels(**settings):
        samples, _ = trace([255] * 1600, refresh_hz=50, **settings)
        return samples[1000:1_501_000].reshape(-1, 1000).mean(axis=1)

    drifting, flickering = frame_levels(drift=0.19), frame_levels(flicker=0.02)
    assert drifting[-1] / drifting[0] == pytest.approx(0.9, abs=1e-3)
    assert flickering.std() / flickering.mean() == pytest.approx(0.02, rel=0.1)


def test_high_gain_is_slow_and_the_card_clips_and_rounds():
    samples, flips = trace([0] * 6 + [255] * 6, gain_db=70, light_v=1, duty=1)
    after_one_time_constant = round((flips[6] + 1 / (2 * np.pi * 3e3)) * RATE_HZ) - 1
    assert samples[after_one_time_constant] == pytest.approx(1 - 1 / np.e, abs=0.07)
    assert steady(255, light_v=15).max() == 10
    assert np.diff(np.unique(steady(0, noise_v=0.1, adc_bits=10))).min() == pytest.approx(20 / 1024)


def test_the_host_sees_repeats_but_not_drops():
    greys, lit = np.arange(1, 251), []
    _, flips = trace(greys, repeat_rate=0.2)
    assert np.mean(np.diff(flips) > 1.5 / 60) == pytest.approx(0.2, abs=0.07)

    _, flips = trace(
        greys, drop_rate=0.1, lag_ms=40, on_light=lambda _, f: lit.append(int(f[0, 0]))
    )
    assert np.allclose(np.diff(flips), 1 / 60)
    assert set(np.array(lit[1:]) - np.arange(1, len(lit))) == {0, 1}


def test_spikes_hit_the_chosen_share_of_frames():
    samples, _ = trace([0] * 1100, refresh_hz=50, spike_rate=0.1)
    assert np.mean(samples[:1_000_000].reshape(-1, 1000).max(axis=1) > 1) == pytest.approx(
        0.1, abs=0.03
    )
