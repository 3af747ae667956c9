"""How close an image is to the truth. No solver imports this."""

import numpy as np

from cgi_rig.patterns.source import Array


def psnr(image: Array, truth: Array) -> float:
    """Peak signal-to-noise ratio in dB, of the image clipped to the truth's range of 0 to 1."""
    error = float(np.mean((np.clip(image, 0, 1) - truth) ** 2))
    return -10 * float(np.log10(max(error, 1e-30)))


def in_units_of(truth: Array, image: Array) -> Array:
    """An image in bucket units, scaled so that it carries as much light as the truth."""
    return np.asarray(image * (truth.mean() / image.mean()) if image.mean() > 0 else image)
