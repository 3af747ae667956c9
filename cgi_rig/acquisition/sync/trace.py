"""The recent part of the detector's trace, and the tie between its clock and the host's."""

from collections import deque

import numpy as np

from cgi_calibration.signal import Signal
from cgi_drivers import Chunk

_TIE_S = 1.0


class Trace:
    """Times are on the detector's clock, from its first sample, unless named as the host's."""

    def __init__(self, rate_hz: float, range_v: float) -> None:
        self.rate_hz, self.range_v = rate_hz, range_v
        self.step_v = range_v / 2**15
        self._chunks: deque[tuple[int, Chunk]] = deque()
        self._samples = 0

    def add(self, chunk: Chunk) -> None:
        self._chunks.append((self._samples, chunk))
        self._samples += chunk.samples.shape[1]

    def reaches(self, host_s: float, beyond_s: float) -> bool:
        if not self._chunks or self._chunks[-1][1].host_s <= host_s:
            return False
        return self._samples / self.rate_hz >= host_s - self.host_lead_s(host_s) + beyond_s

    def host_lead_s(self, host_s: float) -> float:
        """How far the host's clock is ahead. Chunks are only ever late, so trust the earliest."""
        leads = [
            chunk.host_s - (first + chunk.samples.shape[1]) / self.rate_hz
            for first, chunk in self._chunks
        ]
        times = [chunk.host_s for _, chunk in self._chunks]
        last = int(np.searchsorted(times, host_s, "right"))
        first = min(last, len(leads) - 1, int(np.searchsorted(times, host_s - _TIE_S)))
        return float(min(leads[first : last + 1]))

    def signal(self, start_s: float, stop_s: float, channel: int = 0) -> Signal:
        start, stop = start_s * self.rate_hz, stop_s * self.rate_hz
        chosen = [
            (first, chunk.samples[channel])
            for first, chunk in self._chunks
            if first < stop and first + chunk.samples.shape[1] > start
        ]
        samples = np.concatenate([part for _, part in chosen])
        return Signal(samples, self.rate_hz, chosen[0][0] / self.rate_hz)

    def clipping(self, signal: Signal) -> Signal:
        """1 where a sample is at the end of the range, and 0 elsewhere."""
        return Signal(np.abs(signal.samples) >= 0.998 * self.range_v, self.rate_hz, signal.start_s)

    def forget_before(self, host_s: float) -> None:
        while len(self._chunks) > 1 and self._chunks[1][1].host_s < host_s - _TIE_S:
            self._chunks.popleft()
