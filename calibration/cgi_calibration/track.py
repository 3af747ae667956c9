"""A level that is seen now and then: black's, or the lamp's."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.signal import Array

_POINTS_KEPT = 96
_MOST_AT_ONCE = 40
_RELEARN_AFTER = 32  # points
_MEMORIES_S = (0.3, 3.0, 30.0)
_WANDERS = np.array([0, *np.geomspace(0.1, 1e5, 16)])  # over the noise, in variance
_FEW = 6.0  # a variance from few points may be far too low


@dataclass(frozen=True)
class _Model:
    """A straight line, a wander of this variance that forgets over `memory_s`, and white noise."""

    noise: float
    wander: float
    memory_s: float

    def covariance(self, first_s: Array, second_s: Array) -> Array:
        return np.asarray(
            self.wander * np.exp(-np.abs(first_s[:, None] - second_s) / self.memory_s)
        )


class Track:
    """How much of the scatter is noise and how much is wander is learned from the points.

    So a steady level is averaged for long, and a restless one is followed from point to point.
    The noise is never taken to be less than `least_noise`, a standard deviation.
    """

    def __init__(self, times_s: Array, values: Array, least_noise: float) -> None:
        self._times_s, self._values, self._least = times_s, values, least_noise**2
        self._model, self._unlearned = self._learn(), 0
        self._factor()

    @property
    def latest_s(self) -> float:
        return float(self._times_s[-1])

    @property
    def count(self) -> int:
        return len(self._times_s)

    def near_variance(self, apart_s: float) -> float:
        """Half that of the difference between two readings so far apart."""
        model = self._model
        return float(model.noise - model.wander * np.expm1(-apart_s / model.memory_s))

    def at(self, times_s: Array) -> tuple[Array, Array]:
        """The level, and the variance of a reading about that."""
        model, line = self._model, self._line(times_s)
        links = model.covariance(times_s, self._times_s)
        weights = links @ self._inverse
        unexplained = line - weights @ self._own_line
        level = line @ self._trend + weights @ (self._values - self._own_line @ self._trend)
        doubt = np.sum(unexplained @ self._trend_covariance * unexplained, axis=1)
        doubt += np.maximum(model.wander - np.sum(weights * links, axis=1), 0)
        return level, doubt + model.noise

    def add(self, times_s: Array, values: Array, *, after_jump_by: float = 0.0) -> None:
        if not len(times_s):
            return
        some = np.unique(np.linspace(0, len(times_s) - 1, _MOST_AT_ONCE).round().astype(int))
        self._times_s = np.append(self._times_s, times_s[some])[-_POINTS_KEPT:]
        self._values = np.append(self._values + after_jump_by, values[some])[-_POINTS_KEPT:]
        self._unlearned += len(some)
        if self._unlearned >= min(_RELEARN_AFTER, self.count // 5):
            self._model, self._unlearned = self._learn(), 0
        self._factor()

    def _line(self, times_s: Array) -> Array:
        return np.column_stack([np.ones_like(times_s), times_s - self._times_s[-1]])

    def _factor(self) -> None:
        model, self._own_line = self._model, self._line(self._times_s)
        covariance = model.covariance(self._times_s, self._times_s)
        self._inverse = np.linalg.inv(covariance + model.noise * np.eye(self.count))
        weighted = self._own_line.T @ self._inverse
        self._trend_covariance = np.linalg.inv(weighted @ self._own_line)
        self._trend = self._trend_covariance @ weighted @ self._values

    def _learn(self) -> _Model:
        """By the likelihood of what a straight line leaves."""
        beside = np.linalg.qr(self._line(self._times_s), "complete").Q[:, 2:]
        left, best = beside.T @ (self._values - self._values.mean()), []
        for memory_s in _MEMORIES_S:
            links = _Model(0, 1, memory_s).covariance(self._times_s, self._times_s)
            strengths, modes = np.linalg.eigh(beside.T @ links @ beside)
            variances = 1 + _WANDERS[:, None] * np.maximum(strengths, 0)
            noises = np.maximum(
                np.mean((left @ modes) ** 2 / variances, axis=1), 1e-6 * self._least
            )
            costs = len(left) * np.log(noises) + np.log(variances).sum(axis=1)
            k, wider = int(costs.argmin()), 1 + _FEW / len(left)
            noise, wander = wider * noises[k], wider * noises[k] * _WANDERS[k]
            best.append((costs[k], _Model(max(noise, self._least), wander, memory_s)))
        return min(best, key=lambda pair: pair[0])[1]
