"""Dropouts and spikes that can be found before solving.

Among random patterns any very large reading is one. With Walsh or Fourier patterns it may be the
picture itself, such as a ruling, so it is set aside only if it also behaves like an error.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cgi_rig.patterns.source import Array, Shape
from cgi_rig.solvers.model.linear import PROBE_SEED, Eigenvalues
from cgi_rig.solvers.model.problem import Problem

PICTURE_SHARE = 0.1  # so many large readings are the picture: those that lit a pinhole, say
_MAD_TO_SIGMA = 1.4826
_SUSPECT_SIGMAS = 5.0
_LONE_SIGMAS = 10.0
_DIRTY_SIGMAS = 3.5
_EVEN, _LONE_EVEN = 9.0, 20.0
_MAX_SHARE = 0.3
_DIRTY_SHARE = 0.002
_NEIGHBOURS = 41
_COARSEST = slice(12)  # here a large bucket says little
_LONG_EDGED = slice(4, 96)  # the first have so few edges that real ones may lie on them
_TILES = 4
_PROBES = 16


def robust_spread(values: Array) -> float:
    return _MAD_TO_SIGMA * float(np.median(np.abs(values)))


def find_errors(problem: Problem, eigenvalues: Eigenvalues, left: Array) -> Array:
    """The supposed error of each outlier, and 0 for the other readings.

    `left` is what the buckets hold beside offset, drift and the image's mean.
    """
    sizes = np.abs(problem.weights * left)
    coarse_first = None if eigenvalues.random else by_coarseness(problem)
    if coarse_first is None:
        errors = left * _stand_out(sizes, _SUSPECT_SIGMAS * robust_spread(sizes))
        return np.asarray(errors * (np.mean(errors != 0) <= PICTURE_SHARE))

    padded = np.pad(sizes[coarse_first], _NEIGHBOURS // 2, "symmetric")
    usual = np.empty(len(left))
    usual[coarse_first] = _MAD_TO_SIGMA * np.median(
        sliding_window_view(padded, _NEIGHBOURS), axis=1
    )
    suspects = _stand_out(sizes, _SUSPECT_SIGMAS * usual)
    # If the coarse readings are mostly noise, the large ones are all the picture that there is.
    if not suspects.any() or usual[coarse_first[0]] < 2 * np.median(usual):
        return np.zeros(len(left))

    picture, evenness = _PlainInverse(problem, eigenvalues, left), np.zeros(len(left))
    evenness[suspects] = [
        picture.evenness(reading) for reading in np.flatnonzero(suspects).tolist()
    ]
    coarsest = coarse_first[_COARSEST]
    evenness[coarsest] = 0
    if np.sum(evenness > _EVEN) < 2 + _DIRTY_SHARE * len(left):
        return np.asarray(left * (evenness > _LONE_EVEN) * (sizes > _LONE_SIGMAS * usual))

    # Errors are common here, so doubt more freely: the solved image can still clear a reading.
    errors = np.asarray(left * _stand_out(sizes, _DIRTY_SIGMAS * usual))
    least, most = np.quantile(sizes[evenness > _EVEN], [0.25, 1])
    errors[coarsest] *= (sizes[coarsest] > 0.8 * least) & (sizes[coarsest] < 1.2 * most)
    smallest = 0.25 * np.quantile(sizes[evenness > _EVEN], 0.2)  # errors of one cause are alike
    errors *= (sizes > smallest) | (evenness > _EVEN)
    rest = _PlainInverse(problem, eigenvalues, left - errors)
    for reading in np.flatnonzero(errors).tolist():
        rest.remove(reading, rest.excess(reading))
    # Among coarse patterns an error need not be large, but their long edges give it away.
    edged = [reading for reading in coarse_first[_LONG_EDGED].tolist() if not errors[reading]]
    for _ in range(len(edged) // 8):
        excesses = np.array([rest.excess(reading) for reading in edged])
        worst = int(np.abs(excesses).argmax())
        if abs(excesses[worst]) <= max(_DIRTY_SIGMAS * robust_spread(excesses), smallest):
            break
        rest.remove(edged[worst], excesses[worst])
        errors[edged.pop(worst)] = excesses[worst]
    return errors


def _stand_out(sizes: Array, limits: Array | float) -> Array:
    most = np.quantile(sizes, 1 - _MAX_SHARE)
    return np.asarray((sizes > limits + 1e-3 * sizes.std()) & (sizes > most))


class _PlainInverse:
    """The plain inverse of the readings."""

    def __init__(self, problem: Problem, eigenvalues: Eigenvalues, buckets: Array) -> None:
        self._problem, self._gain = problem, eigenvalues.trace / eigenvalues.rank
        self._image = self._inverse(buckets)
        down, across = (_TILES * np.arange(side) // side for side in problem.shape)
        self._tiles = np.ravel(_TILES * down[:, None] + across)

    def evenness(self, reading: int) -> float:
        """A pattern's strength over its scatter between tiles. An error's is the same in all."""
        own = self._pattern(reading)
        power = np.bincount(self._tiles, own.ravel() ** 2)
        present = power > 0.1 * power.mean()
        strengths = np.bincount(self._tiles, np.ravel(own * self._image))[present] / power[present]
        # No scatter at all means that nothing was measured which could show any.
        if not present.any() or strengths.std() <= 1e-6 * abs(strengths.mean()):
            return 0.0
        return float(abs(strengths.mean()) / strengths.std() * np.sqrt(len(strengths)))

    def excess(self, reading: int) -> float:
        """By how much a bucket would have to fall for the total variation to be least."""
        own = _steps(self._pattern(reading))
        edges = np.flatnonzero(np.abs(own) > 0.05 * np.abs(own).max())
        if not edges.size:
            return 0.0
        ratios = _steps(self._image)[edges] / own[edges]
        order = np.argsort(ratios)
        weight = np.cumsum(np.abs(own[edges])[order])
        return float(ratios[order[np.searchsorted(weight, weight[-1] / 2)]])

    def remove(self, reading: int, excess: float) -> None:
        self._image -= excess * self._pattern(reading)

    def _pattern(self, reading: int) -> Array:
        return self._inverse(np.eye(1, len(self._problem.data), reading)[0])

    def _inverse(self, buckets: Array) -> Array:
        image = self._problem.operator.adjoint(buckets)
        return np.reshape((image - image.mean()) / self._gain, self._problem.shape)


def _steps(image: Array) -> Array:
    return np.concatenate([np.diff(image, axis=axis).ravel() for axis in (0, 1)])


def by_coarseness(problem: Problem) -> Array | None:
    """The readings by how strongly they answer to ordinary pictures, or None if all are alike."""
    power = np.sum(
        [problem.operator.forward(field) ** 2 for field in _cloudy_fields(problem.shape)], 0
    )
    return np.argsort(-power, kind="stable") if power.mean() > 1.3 * np.median(power) else None


@lru_cache(maxsize=1)
def _cloudy_fields(shape: Shape) -> Array:
    """Random images whose power falls with frequency as that of photographs does."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    frequency[0, 0] = np.inf
    white = np.random.default_rng(PROBE_SEED).standard_normal((_PROBES, *shape), dtype=np.float32)
    fields = [np.fft.irfft2(np.fft.rfft2(field) / frequency**1.5, shape) for field in white]
    return np.array(fields, dtype=np.float32).reshape(_PROBES, -1)
