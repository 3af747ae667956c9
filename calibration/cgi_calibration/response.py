"""How a projector turns frames into light."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import isotonic_regression

from cgi_calibration.estimate import Estimate, fit_line, mean_of
from cgi_calibration.hum import LINES_HZ
from cgi_calibration.signal import Array

_DIMMEST = 0.05
_HALF_A_STEP = 0.5 / 255
_ROUNDING = 0.1 / 255
_LAMP_WANDER = 0.005  # between the white frames and the black ones
_PULSED = 0.02


def fit_gamma(greys: Array, light: Array) -> float:
    """The γ of light = grey^γ, for greys and light that both run from 0 (black) to 1 (white)."""
    light = np.clip(light, 1e-3, None)
    weighted = light**2 * np.log(greys)  # noise on the logarithm goes as 1 / light
    return float(weighted @ np.log(light) / (weighted @ np.log(greys)))


def grey_response(greys: Array, light: Array, white_noise: float, dark_noise: float) -> Estimate:
    """γ with its uncertainty, from greys (0 to 255) whose noise is a share of white's light."""
    used = light > max(_DIMMEST, 10 * dark_noise)
    if len(np.unique(greys[used])) < 2:
        return Estimate(1.0, np.inf)
    # A projector rounds each grey in its own way, which no repeat averages out.
    known = np.unique(greys[used])
    means = np.array([np.median(light[greys == grey]) for grey in known])
    weights = 1 / (white_noise**2 + (dark_noise**2 + _ROUNDING**2) / means**2)
    return fit_line(np.log(known / 255), np.log(means), weights)[1]


def inverse_table(greys: Array, light: Array, gamma: float, noise: float) -> list[int]:
    """For each of 256 even steps of light, the grey that gives it.

    The power law is smoother than the measurements, so it is used if they agree with it.
    """
    known = np.unique(greys)
    means = np.array([np.median(light[greys == grey]) for grey in known])
    every = np.arange(256)
    curve = (every / 255) ** gamma
    if np.abs(means - curve[known]).max() > 4 * noise + _HALF_A_STEP:
        rising = isotonic_regression(np.clip(means, 0, 1)).x
        curve = PchipInterpolator(known, rising)(every)
    # Of greys that give the same light, black and white themselves are the safest.
    table = np.abs(curve - every[:, None] / 255).argmin(axis=1)
    return [0, *table[1:-1].tolist(), 255]


def black_level(white_wave: Array, black_waves: Array, period_s: float) -> Estimate | None:
    """The light of an off pixel over that of an on one, from one refresh's waveforms.

    The projector's own leak pulses as white does, and neither room light nor hum does.
    """
    phases = 2 * np.pi * np.outer(np.arange(len(white_wave)) * period_s / len(white_wave), LINES_HZ)
    smooth = np.column_stack([np.ones(len(white_wave)), np.cos(phases), np.sin(phases)])
    pulses = white_wave - smooth @ np.linalg.lstsq(smooth, white_wave, 1e-6)[0]
    if pulses.std() < _PULSED * abs(white_wave.mean() - black_waves.mean()):
        return None
    level = mean_of(black_waves @ pulses / (pulses @ pulses))
    return level.widened(_LAMP_WANDER * level.value)


def plane_order(waves: Array) -> list[int]:
    """The planes in the order of their pulses, from each one's waveform over a refresh."""
    pulses = np.maximum(waves - (waves.max(axis=1) + np.median(waves, axis=1))[:, None] / 2, 0)
    centres = pulses @ np.arange(waves.shape[1]) / (pulses.sum(axis=1) + 1e-30)
    return list(map(int, np.argsort(centres)))
