"""The measurement model, b = Φx + offset + drift + noise, with the nuisance terms taken out."""

from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander

from cgi_rig.errors import InputError
from cgi_rig.patterns import operator_for
from cgi_rig.patterns.source import Array
from cgi_rig.solvers.readings import Readings

MIN_READINGS = 4
_READINGS_PER_TREND_TERM = 50
_MAX_TREND_DEGREE = 3
_SCAN_COVERAGE = 0.02
_OFFSET_SIGMAS = 3.0
_ROUNDING = 1e-6  # of float32 patterns

NO_OFFSET = (
    "These patterns cannot tell an offset in the buckets from the image's mean, so the offset is "
    "taken as zero. That is right for buckets with the dark level subtracted, as `acquire` stores."
)
NO_MEAN = (
    "Every pattern sums to zero, so the image's mean was not measured: its darkest part is set "
    "to zero."
)


class Problem:
    """data = A·x + white noise, for the image x less its mean.

    A is Φ with three things projected out of its buckets: the response to a uniform image, which
    for 0/1 patterns is so strong that it stalls iterative methods; a constant; and a slow trend.
    """

    def __init__(self, readings: Readings, *, drift: bool = True) -> None:
        if len(readings) < MIN_READINGS:
            raise InputError(
                f"There are {len(readings)} readings, and an image needs at least {MIN_READINGS}."
            )
        self.readings = readings
        self.shape = readings.patterns.image_shape
        self.pixels = self.shape[0] * self.shape[1]
        self.operator = operator_for(readings.patterns)
        self._sums = self.operator.forward(np.ones(self.pixels))
        self._full_sum = self.pixels * max(abs(readings.patterns.off), abs(readings.patterns.on))
        self._slow = self._offset_and_trend(drift and not self._is_scan())
        self._nuisance = _span(np.column_stack([self._slow, self._sums / self._full_sum]))
        self.size = len(readings) - self._nuisance.shape[1]
        self.data = self.project(readings.buckets)

    def project(self, buckets: Array) -> Array:
        return np.asarray(buckets - self._nuisance @ (self._nuisance.T @ buckets))

    def forward(self, image: Array) -> Array:
        return self.project(self.operator.forward(image))

    def adjoint(self, weights: Array) -> Array:
        return self.operator.adjoint(self.project(weights))

    @cached_property
    def known_noise_variance(self) -> float | None:
        noise = self.readings.noise
        return None if noise is None else float(np.mean(noise**2))

    def with_mean(self, detail: Array, error_std: float) -> tuple[Array, tuple[str, ...]]:
        """The (H, W) image with its mean put back by least squares, and what had to be assumed.

        An offset costs precision, so it is allowed only if it stands out from `error_std`, the
        error in predicting a bucket.
        """
        detail = detail - detail.mean()
        left = self.readings.buckets - self.operator.forward(detail)
        trend = self._slow[:, 1:]
        sums = self._sums - trend @ (self._sums @ trend)
        varying = sums - sums.mean()
        smallest = _ROUNDING * self._full_sum * np.sqrt(len(sums))
        if np.linalg.norm(sums) <= smallest:
            return (detail - np.quantile(detail, 0.01)).reshape(self.shape), (NO_MEAN,)
        mean = sums @ left / (sums @ sums)
        if (spread := np.linalg.norm(varying)) <= smallest:
            return (detail + mean).reshape(self.shape), (NO_OFFSET,)
        mean_beside_offset = varying @ left / spread**2
        if abs(mean_beside_offset - mean) > _OFFSET_SIGMAS * error_std / spread:
            mean = mean_beside_offset
        return (detail + mean).reshape(self.shape), ()

    def _is_scan(self) -> bool:
        """Whether patterns light so few pixels that a trend in the buckets is real shading."""
        patterns = self.readings.patterns
        lit = (self._sums / self.pixels - patterns.off) / (patterns.on - patterns.off)
        coverage = float(np.median(np.minimum(lit, 1 - lit)))
        return coverage <= max(_SCAN_COVERAGE, 1.5 / self.pixels)

    def _offset_and_trend(self, drift: bool) -> Array:
        """Orthonormal polynomials in time, the constant first."""
        count, times = len(self.readings), self.readings.times
        if times is None or np.ptp(times) == 0:
            times = np.arange(count)
        degree = min(_MAX_TREND_DEGREE, count // _READINGS_PER_TREND_TERM) if drift else 0
        return np.linalg.qr(legvander(2 * (times - times.min()) / np.ptp(times) - 1, degree)).Q


def _span(columns: Array) -> Array:
    vectors, strengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.ascontiguousarray(vectors[:, strengths > _ROUNDING * strengths[0]])
