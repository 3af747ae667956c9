"""Buckets from imported pairs, whose sums are all that there is to show the lamp."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cgi_calibration.estimate import MAD_TO_SIGMA
from cgi_rig.patterns.source import Array
from cgi_rig.store.records import StoredBlock

_LAMP_PAIRS = 65
_NOISE_PAIRS = 257
_OUTLIER_SIGMAS = 6.0
WRONG_SUM = "dropout or spike, by the pair's sum"


def from_pairs(block: StoredBlock, pairs: Array) -> StoredBlock:
    """A pair adds up to a white frame, so the sums show the lamp, the noise and any dropouts."""
    sums, buckets = pairs.sum(axis=1), pairs[:, 0] - pairs[:, 1]
    if len(sums) < _LAMP_PAIRS // 4:
        return replace(block, buckets=buckets)
    lamp = _smooth(sums)
    steps = np.abs(np.diff(sums, append=sums[-2])) / np.sqrt(2)
    noise = MAD_TO_SIGMA * ndimage.median_filter(steps, _NOISE_PAIRS)
    scatter = np.abs(sums - lamp)
    limit = _OUTLIER_SIGMAS * MAD_TO_SIGMA * ndimage.median_filter(scatter, _NOISE_PAIRS)
    # A fault can err by no more than it spoils the sum, so a far larger bucket is worth keeping.
    spoilt = scatter > np.maximum(limit, np.maximum(np.abs(buckets) / 4, 0.002 * np.abs(lamp)))
    # Sums near zero come from an AC-coupled or offset-corrected detector, and show no lamp.
    gain = lamp[0] / lamp if np.all(lamp * np.sign(lamp[0]) > 10 * noise) else 1.0
    reasons = tuple(WRONG_SUM if bad else None for bad in spoilt)
    return replace(block, buckets=gain * buckets, noise=gain * noise, reasons=reasons)


def _smooth(sums: Array) -> Array:
    """The sums without noise or dropouts. With the trend set aside, the ends are not flattened."""
    order = np.arange(len(sums))
    trend = np.polynomial.Polynomial.fit(order, ndimage.median_filter(sums, _LAMP_PAIRS), 2)(order)
    rest = ndimage.median_filter(sums - trend, _LAMP_PAIRS)
    return np.asarray(trend + ndimage.gaussian_filter1d(rest, _LAMP_PAIRS / 4))
