"""Simulated benches, healthy and faulty, and what calibration should find on them."""

import math

import numpy as np

from cgi_rig.rig.file import parse_rig

# Code: the settings of a mild and of a severe case.
FAULTS = {
    "no_signal": [{"light_v": 0.0}, {"light_v": 0.0, "ambient_v": 2.0, "hum_v": 0.3}],
    "clipping": [{"light_v": 10.5}, {"light_v": 60.0}],
    "weak_signal": [{"light_v": 0.1}, {"light_v": 0.003}],
    "hum": [{"light_v": 3.0, "hum_v": 0.04}, {"hum_v": 0.8, "ambient_v": 1.0}],
    "flicker": [{"flicker": 0.008}, {"flicker": 0.06}],
    "drift": [{"drift": 0.05}, {"drift": 0.5}],
    "dimming": [{"dimming": 0.04}, {"dimming": 0.6}],
    "nonlinear_detector": [{"compression": 0.05}, {"compression": 0.4}],
    "frame_slips": [{"repeat_rate": 0.008}, {"drop_rate": 0.008}, {"drop_rate": 0.1}],
    "slow_detector": [{"bandwidth_hz": 150.0}, {"bandwidth_hz": 30.0}],
    "no_vsync": [{"vsync": False}, {"vsync": False, "flip_jitter_ms": 3.0}],
    "bit_planes": [{"plane_order": "RGB"}, {"limited_range": True}],
}


def bench(mode="markers", gain_db=30, **simulator):
    detector = {"kind": "simulated", "gain_db": gain_db}
    tables = {"projector": {"kind": "simulated"}, "detector": detector, "sync": {"mode": mode}}
    return parse_rig({**tables, "simulator": simulator})


def healthy(seed):
    rng = np.random.default_rng(seed)
    return {
        "seed": seed,
        "scene": str(rng.choice(["cells", "chart", "letter", "double-slit"])),
        "refresh_hz": float(rng.choice([50, 59.94, 60, 75, 120])),
        "lag_ms": rng.uniform(0, 120),
        "clock_ppm": rng.uniform(-100, 100),
        "gamma": rng.uniform(1, 2.8),
        "black_level": rng.uniform(0.0005, 0.01),
        "light_v": rng.uniform(1, 8),
        "duty": float(rng.choice([0.8, 0.94, 1.0])),
        "flicker": rng.uniform(0, 0.003),
        "drift": rng.uniform(0, 0.02),
        "ambient_v": rng.uniform(0, 0.2),
        "hum_v": rng.uniform(0, 0.01),
        "mains_hz": float(rng.choice([50, 60]) + rng.uniform(-0.05, 0.05)),
        "noise_v": rng.uniform(0.001, 0.005),
        "spike_rate": rng.uniform(0, 0.003),
    }


def faulty(code, settings, seed):
    usual = healthy(seed)
    if code == "bit_planes":
        return bench("trigger", **usual | {"refresh_hz": 60.0} | settings)
    return bench(**usual | settings)


def true_values(rig):
    true = rig.simulator
    return {
        "lag_ms": true.lag_ms,
        "refresh_hz": true.refresh_hz / (1 + true.clock_ppm * 1e-6),
        "gamma": true.gamma,
        "black_level": true.black_level,
        "settling_us": 1e6 * math.log(1000) * rig.detector.amplifier.time_constant_s,
        "noise_v": true.noise_v / math.sqrt(50_000 / true.refresh_hz),
        "flicker": true.flicker,
        "drift_per_minute": true.drift,
        "half_sum_error": 0.0,
    }
