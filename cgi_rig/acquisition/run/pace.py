"""Whether a card takes as many samples in a second as it says."""

import numpy as np

from cgi_calibration.alignment import MOST_CLOCK_ERROR
from cgi_drivers import Chunk

_FROM_S, _UNTIL_S = 1.0, 10.0
_LEAST_CHUNKS = 8


class Pace:
    def __init__(self, rate_hz: float) -> None:
        self.rate_hz = rate_hz
        self._host_s: list[float] = []
        self._counts: list[int] = []

    def other_rate_hz(self, chunk: Chunk) -> float | None:
        """The rate that the chunks so far show, if late ones cannot explain it."""
        if (span_s := chunk.host_s - (self._host_s or [chunk.host_s])[0]) > _UNTIL_S:
            return None
        self._host_s.append(chunk.host_s)
        self._counts.append(chunk.samples.shape[1])
        if span_s < _FROM_S or len(self._counts) < _LEAST_CHUNKS:
            return None
        taken_s, host_s = np.cumsum(self._counts) / self.rate_hz, np.array(self._host_s)
        line = np.polyfit(host_s - host_s[0], taken_s, 1)
        scatter_s = np.ptp(taken_s - np.polyval(line, host_s - host_s[0]))
        wrong = (abs(line[0] - 1) - MOST_CLOCK_ERROR) * span_s > 2 * scatter_s
        return float(line[0] * self.rate_hz) if wrong else None
