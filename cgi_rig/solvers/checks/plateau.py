"""Whether an image has stopped improving, judged on readings that it had not seen."""

import itertools

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.model.problem import Problem

_FIRST, _GROWTH = 128, 2**0.5
_LEAST_GAIN_DB = 0.25
_LEAST_FALL_DB = 1.0
_TIMES_IN_A_ROW = 2
_USUAL_SHARE = 0.97


def checkpoints(count: int) -> list[int]:
    ladder = (round(_FIRST * _GROWTH**rung) for rung in itertools.count())
    return list(itertools.takewhile(lambda known: known < count, ladder))


class Plateau:
    """Told the readings and the image at each of the `checkpoints`.

    The newest readings are predicted from the last two images. With random patterns a better image
    predicts them better. With ordered ones it need not, but while they still bring detail, each lot
    is missed by less than the lot before.
    """

    def __init__(self) -> None:
        self._images: list[Array] = []
        self._seen, self._missed_db, self._flat = 0, np.inf, 0

    def reached(self, readings: Readings, image: Array) -> bool:
        if self._images and len(readings) > self._seen:
            problem, old = Problem(readings), np.arange(len(readings)) < self._seen
            missed_db = [_missed_db(problem, earlier, old) for earlier in self._images]
            gain_db, fall_db = missed_db[0] - missed_db[-1], self._missed_db - missed_db[-1]
            flat = gain_db < _LEAST_GAIN_DB and fall_db < _LEAST_FALL_DB
            self._flat, self._missed_db = flat * (self._flat + 1), missed_db[-1]
        self._images, self._seen = [*self._images[-1:], image], len(readings)
        return self._flat >= _TIMES_IN_A_ROW


def _missed_db(problem: Problem, image: Array, old: Array) -> float:
    predicted = problem.operator.forward(image.ravel())
    squares = problem.unexplained(predicted, np.ones_like(old))[~old] ** 2
    usual = np.minimum(squares, np.quantile(squares, _USUAL_SHARE))
    return 10 * float(np.log10(usual.mean() + 1e-300))
