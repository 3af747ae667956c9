"""A measured value with its uncertainty, and the usual ways to come by one."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.signal import Array

MAD_TO_SIGMA = 1.4826
_STRAY_SIGMAS = 6.0
_FEW_TO_TRIM = 6


@dataclass(frozen=True)
class Estimate:
    """`uncertainty` is one standard deviation."""

    value: float
    uncertainty: float

    def times(self, factor: float) -> Estimate:
        return Estimate(factor * self.value, abs(factor) * self.uncertainty)

    def widened(self, by: float) -> Estimate:
        return Estimate(self.value, float(np.hypot(self.uncertainty, by)))

    def pooled_with(self, other: Estimate) -> Estimate:
        """The best of two independent estimates of one value."""
        weight = other.uncertainty**2 / (self.uncertainty**2 + other.uncertainty**2 or 1.0)
        value = other.value + weight * (self.value - other.value)
        return Estimate(value, self.uncertainty * weight**0.5)

    def exceeds(self, limit: float, sigmas: float = 4.0) -> bool:
        """Whether it is above a limit, and surely above zero."""
        return self.value > max(limit, sigmas * self.uncertainty)


def usual(values: Array) -> Array:
    """Which values are not strays, as a spike or a slipped frame makes them."""
    away = np.abs(values - np.median(values))
    if len(values) < _FEW_TO_TRIM:
        return np.ones(len(values), dtype=bool)
    return np.asarray(away <= _STRAY_SIGMAS * MAD_TO_SIGMA * np.quantile(away, 0.6))


def mean_of(values: Array) -> Estimate:
    kept = values[usual(values)]
    spread = kept.std(ddof=1) if len(kept) > 1 else np.inf
    return Estimate(float(kept.mean()), float(_student(len(kept) - 1) * spread / len(kept) ** 0.5))


def fit_line(x: Array, y: Array, weights: Array | None = None) -> tuple[float, Estimate]:
    """The intercept and the slope, without strays."""
    roots = np.ones(len(x)) if weights is None else np.sqrt(weights)
    terms, target = roots[:, None] * np.column_stack([np.ones(len(x)), x]), roots * y
    kept = usual(target - terms @ np.linalg.lstsq(terms, target)[0])
    terms, target = terms[kept], target[kept]
    line = np.linalg.lstsq(terms, target)[0]
    variance = np.sum((target - terms @ line) ** 2) / max(len(target) - 2, 1)
    spread = np.sqrt(variance * np.linalg.pinv(terms.T @ terms)[1, 1])
    return float(line[0]), Estimate(float(line[1]), float(_student(len(target) - 2) * spread))


def _student(freedom: int) -> float:
    """By how much to widen a spread from few values, so that twice it still covers 95%."""
    return 1 + 1.25 / max(freedom - 0.8, 0.2)
