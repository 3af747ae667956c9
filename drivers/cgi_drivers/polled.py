"""A detector that is asked for one value at a time."""

import time
from collections.abc import Callable

import numpy as np

from cgi_drivers.protocols import CHUNK_S, Chunk, MeterStream

_SHORTEST_TURN_S = 0.002
_TRIAL_READINGS = 3


class PolledMeter:
    """`measure` gives one value, which for an overload is `math.inf`.

    Each is stamped with the times of its question and its answer.
    """

    def __init__(
        self, measure: Callable[[], float], unit: str, stale_s: float, settling_s: float
    ) -> None:
        self._measure, self._stale_s = measure, stale_s
        self._failure: Exception | None = None
        trials = np.array([self._take() for _ in range(_TRIAL_READINGS)])
        reading_s = float(np.median(trials[:, 2] - trials[:, 1])) - stale_s
        self.stream = MeterStream(max(reading_s, _SHORTEST_TURN_S), stale_s, settling_s, unit)

    def read(self) -> Chunk:
        # A reply that comes after its timeout would pass for the answer to the next question.
        if self._failure:
            raise self._failure
        until_s, readings = time.perf_counter() + CHUNK_S, list[tuple[float, float, float]]()
        try:
            while (asked_s := time.perf_counter()) < until_s or not readings:
                readings.append(self._take())
                time.sleep(max(0.0, asked_s + _SHORTEST_TURN_S - time.perf_counter()))
        except Exception as error:
            self._failure = error
            raise
        return Chunk(np.array(readings).T, readings[-1][2])

    def _take(self) -> tuple[float, float, float]:
        asked_s = time.perf_counter()
        return self._measure(), asked_s - self._stale_s, time.perf_counter()
