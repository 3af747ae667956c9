"""The measurement model, b = Φx + offset + drift + noise, with the nuisance terms taken out."""

from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander

from cgi_rig.errors import InputError
from cgi_rig.patterns import Operator, operator_for
from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.model.result import Result

MIN_READINGS = 4
_READINGS_PER_TREND_TERM = 50
_MAX_TREND_DEGREE = 3
_SCAN_COVERAGE = 0.02
_OFFSET_SIGMAS = 3.0
_ROUNDING = 1e-6  # of float32 patterns
_UNEVEN_NOISE = 2.0

NO_OFFSET = (
    "These patterns cannot tell an offset in the buckets from the image's mean, so the offset is "
    "taken as zero. That is right for buckets with the dark level subtracted, as `acquire` stores."
)
NO_MEAN = (
    "Every pattern sums to zero, so the image's mean was not measured: its darkest part is set "
    "to zero."
)


class Problem:
    """data = A·x + white noise, for the image x of one channel less its mean.

    A is Φ with its rows weighted by their noise, and three things projected out: the response to
    a uniform image (`sums`), which for 0/1 patterns is so strong that it stalls iterative methods;
    a constant; and a slow trend. `slow` holds the last two, the constant first, and `nuisance`
    spans all three.
    """

    def __init__(
        self, readings: Readings, *, drift: bool = True, operator: Operator | None = None
    ) -> None:
        if len(readings) < MIN_READINGS:
            raise InputError(
                f"There are {len(readings)} readings, and an image needs at least {MIN_READINGS}."
            )
        patterns = readings.patterns
        self.readings, self.shape = readings, patterns.image_shape
        (self.buckets,) = readings.buckets.T
        self.noise = None if readings.noise is None else readings.noise[:, 0]
        self.pixels = self.shape[0] * self.shape[1]
        self.operator = operator or operator_for(patterns)
        self.sums = self.operator.forward(np.ones(self.pixels))
        lit = (self.sums / self.pixels - patterns.off) / (patterns.on - patterns.off)
        self.coverage = float(np.median(np.minimum(lit, 1 - lit)))
        # In a scan, a trend in the buckets is real shading.
        scan = self.coverage <= max(_SCAN_COVERAGE, 1.5 / self.pixels)
        self.slow = _polynomials(readings.moments, trend=drift and not scan)
        self.weights, self.known_noise_variance = _weights(self.noise, len(readings))

        self._full_sum = self.pixels * max(abs(patterns.off), abs(patterns.on))
        self._terms = np.column_stack([self.slow, self.sums / self._full_sum])
        self.nuisance = _span(self.weights[:, None] * self._terms)
        self.size = len(readings) - int(self.nuisance.shape[1])
        self.data = self.project(self.weights * self.buckets)

    @property
    def blank(self) -> bool:
        """Whether the nuisance terms explain all that an image could."""
        rounding = 1e-11 * np.abs(self.buckets).max()
        return self.pixels == 1 or bool(np.abs(self.data).max() <= rounding)

    @property
    def spread(self) -> float:
        """The root mean square of the data."""
        return float(np.linalg.norm(self.data) / np.sqrt(max(self.size, 1)))

    def blank_result(self) -> Result:
        """The uniform image, for readings that hold no detail."""
        image, notes = self.with_mean(np.zeros(self.pixels), 0.0)
        no_errors = partial(np.zeros, self.shape)
        return Result(image, len(self.readings), 0.0, 0.0, notes, find_std=no_errors)

    def project(self, buckets: Array) -> Array:
        return np.asarray(buckets - self.nuisance @ (self.nuisance.T @ buckets))

    def forward(self, image: Array) -> Array:
        return self.project(self.weights * self.operator.forward(image))

    def adjoint(self, weights: Array) -> Array:
        return self.operator.adjoint(self.weights * self.project(weights))

    def unexplained(self, predicted: Array, known: Array) -> Array:
        """The buckets less a prediction, and less the nuisance terms that fit the `known` ones."""
        terms, left = self._terms, self.buckets - predicted
        return np.asarray(left - terms @ np.linalg.lstsq(terms[known], left[known], _ROUNDING)[0])

    def with_mean(self, detail: Array, error_std: float) -> tuple[Array, tuple[str, ...]]:
        """The (H, W) image with its mean put back by least squares, and what had to be assumed.

        An offset costs precision, so it is allowed only if it stands out from `error_std`, the
        error in predicting a bucket.
        """
        detail = detail - detail.mean()
        left = self.weights * (self.buckets - self.operator.forward(detail))
        slow = self.weights[:, None] * self.slow
        sums, varying = (_beside(self.weights * self.sums, terms) for terms in (slow[:, 1:], slow))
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


def _polynomials(times: Array, *, trend: bool) -> Array:
    """Orthonormal polynomials in time, the constant first."""
    degree = min(_MAX_TREND_DEGREE, len(times) // _READINGS_PER_TREND_TERM) if trend else 0
    return np.linalg.qr(legvander(2 * (times - times.min()) / np.ptp(times) - 1, degree)).Q


def _weights(noise: Array | None, count: int) -> tuple[Array, float | None]:
    """Row weights that even out the noise, and its variance after them.

    Mild differences are left alone, since weights cost orthogonal patterns their orthogonality.
    """
    if noise is None:
        return np.ones(count), None
    typical = float(np.median(noise))
    if typical == 0 or np.sqrt(np.mean(noise**2)) < _UNEVEN_NOISE * np.quantile(noise, 0.25):
        return np.ones(count), float(np.mean(noise**2))
    return typical / np.maximum(noise, typical / 4), typical**2


def _beside(values: Array, terms: Array) -> Array:
    return np.asarray(values - terms @ np.linalg.lstsq(terms, values)[0])


def _span(columns: Array) -> Array:
    vectors, strengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.ascontiguousarray(vectors[:, strengths > _ROUNDING * strengths[0]])
