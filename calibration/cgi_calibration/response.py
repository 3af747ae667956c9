"""How a projector turns grey levels into light."""

import numpy as np

from cgi_calibration.signal import Array


def fit_gamma(greys: Array, light: Array) -> float:
    """The γ of light = grey^γ, for greys and light that both run from 0 (black) to 1 (white)."""
    light = np.clip(light, 1e-3, None)
    weighted = light**2 * np.log(greys)  # noise on the logarithm goes as 1 / light
    return float(weighted @ np.log(light) / (weighted @ np.log(greys)))
