"""How close an image is to a truth that runs from 0 to 1. No solver imports this."""

from collections.abc import Callable

import numpy as np

from cgi_rig.patterns.source import Array

_SSIM_WINDOW = 7


def psnr(image: Array, truth: Array) -> float:
    """Peak signal-to-noise ratio in dB, of the image clipped to the truth's range; at most 100."""
    error = float(np.mean((np.clip(image, 0, 1) - truth) ** 2))
    return -10 * float(np.log10(max(error, 1e-10)))


def ssim(image: Array, truth: Array) -> float:
    """Structural similarity, of the clipped image. NaN if a side is under three pixels."""
    from skimage.metrics import structural_similarity

    side = min(_SSIM_WINDOW, *truth.shape)
    if (window := side - 1 + side % 2) < 3:
        return np.nan
    return float(structural_similarity(np.clip(image, 0, 1), truth, win_size=window, data_range=1))


def correlation(image: Array, truth: Array) -> float:
    """Pearson's coefficient, and 0 for a blank image."""
    covariance = np.mean((image - image.mean()) * (truth - truth.mean()))
    return float(covariance / (image.std() * truth.std() or np.inf))


def nmse(image: Array, truth: Array) -> float:
    """The squared error over the truth's sum of squares."""
    return float(np.sum((image - truth) ** 2) / np.sum(truth**2))


def cnr(image: Array, truth: Array) -> float:
    """Contrast to noise, between where the truth is above the middle of its range and the rest:

    (μ₁ − μ₀) / √(σ₁² + σ₀²)
    """
    bright = truth > (truth.min() + truth.max()) / 2
    if not bright.any():
        return np.nan
    noise = np.sqrt(image[bright].var() + image[~bright].var())
    return float((image[bright].mean() - image[~bright].mean()) / max(noise, 1e-15))


METRICS: dict[str, Callable[[Array, Array], float]] = {
    metric.__name__: metric for metric in (psnr, ssim, correlation, nmse, cnr)
}


def in_units_of(truth: Array, image: Array) -> Array:
    """An image in bucket units, scaled so that it carries as much light as the truth."""
    return np.asarray(image * (truth.mean() / image.mean()) if image.mean() > 0 else image)
