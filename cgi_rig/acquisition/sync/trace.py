"""The recent part of what the detector has sent, and the tie between its clock and the host's."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from cgi_calibration.signal import Signal, at_limit
from cgi_drivers import CardStream, Chunk, MeterStream, Stream
from cgi_rig.patterns.source import Array

_TIE_S = 1.0


@dataclass(frozen=True)
class Slots:
    """Where each shown frame, or bit plane, lies in the trace. That holds for all its channels."""

    centres_s: Array
    width_s: float

    def select(self, key: Array) -> Slots:
        return Slots(self.centres_s[key], self.width_s)


@dataclass(frozen=True)
class Spans:
    """Means of the light over stretches of time, in order, with the share of each that clipped."""

    volts: Array
    starts_s: Array
    ends_s: Array
    clipped: Array


class _Recent[S: Stream]:
    """The light is given times `polarity`. `start_s` is the host's time of the first sample."""

    def __init__(self, stream: S) -> None:
        self.stream, self.polarity = stream, 1.0
        self.start_s: float | None = None
        self._chunks: deque[tuple[int, Chunk]] = deque()
        self._samples = 0

    def add(self, chunk: Chunk) -> None:
        self._chunks.append((self._samples, chunk))
        self._samples += chunk.samples.shape[1]
        if self.start_s is None:
            self.start_s = self.host_lead_s(chunk.host_s)

    def host_lead_s(self, host_s: float) -> float:
        raise NotImplementedError

    def forget_before(self, host_s: float) -> None:
        while len(self._chunks) > 1 and self._chunks[1][1].host_s < host_s - _TIE_S:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        self._chunks.popleft()

    def _has_passed(self, host_s: float) -> bool:
        return bool(self._chunks) and self._chunks[-1][1].host_s > host_s


class CardTrace(_Recent[CardStream]):
    """A card's samples. Times are on its clock, from its first sample, unless called the host's."""

    _forgotten = 0.0  # the sum of the light's samples that are no longer kept

    def _forget_oldest(self) -> None:
        self._forgotten += float(self._chunks.popleft()[1].samples[0].sum())

    @property
    def step_v(self) -> float:
        """That of a 16-bit converter, unless the detector says otherwise."""
        return self.stream.step or (self.stream.limit or 0.0) / 2**15

    def samples_in(self, seconds: float) -> float:
        return seconds * self.stream.rate_hz

    def reaches(self, host_s: float, beyond_s: float) -> bool:
        taken_s = self._samples / self.stream.rate_hz
        return self._has_passed(host_s) and taken_s >= host_s - self.host_lead_s(host_s) + beyond_s

    def host_lead_s(self, host_s: float) -> float:
        """How far the host's clock is ahead. Chunks are only ever late, so trust the earliest."""
        leads: list[float] = []
        for first, chunk in reversed(self._chunks):
            if leads and chunk.host_s < host_s - _TIE_S:
                break
            # Of those after that time only the first counts, as the others may not have come yet.
            leads = leads if chunk.host_s <= host_s else []
            leads.append(chunk.host_s - (first + chunk.samples.shape[1]) / self.stream.rate_hz)
        return float(min(leads))

    def signal(self, start_s: float, stop_s: float, channel: str = "light") -> Signal:
        rate_hz, row = self.stream.rate_hz, self.stream.channels.index(channel)
        chosen = [
            (first, chunk.samples[row])
            for first, chunk in self._chunks
            if first < stop_s * rate_hz and first + chunk.samples.shape[1] > start_s * rate_hz
        ]
        samples, first = np.concatenate([part for _, part in chosen]), chosen[0][0]
        if row:
            return Signal(samples, rate_hz, first / rate_hz)
        before = sum((c.samples[0].sum() for n, c in self._chunks if n < first), self._forgotten)
        area = self.polarity * before / rate_hz
        return Signal(self.polarity * samples, rate_hz, first / rate_hz, area)

    def means(self, channel: str, slots: Slots) -> Array:
        edges_s = slots.centres_s[:, None] + [-slots.width_s / 2, slots.width_s / 2]
        return self.signal(edges_s.min(), edges_s.max(), channel).means(edges_s)[:, 0]

    def clipped(self, signal: Signal, starts_s: Array, length_s: float) -> Array:
        """The share of each stretch that is at the end of the range."""
        stuck = at_limit(signal.samples, self.stream.limit)
        if not stuck.any():
            return np.zeros(len(starts_s))
        clipping = Signal(stuck, signal.rate_hz, signal.start_s)
        return clipping.means(starts_s[:, None] + [0, length_s])[:, 0]

    def spans(self, start_s: float, stop_s: float, length_s: float) -> Spans:
        signal, edges_s = self.signal(start_s, stop_s), np.arange(start_s, stop_s, length_s)
        clipped = self.clipped(signal, edges_s[:-1], length_s)
        return Spans(signal.means(edges_s), edges_s[:-1], edges_s[1:], clipped)


class MeterTrace(_Recent[MeterStream]):
    """A meter's readings. Times are the host's, counted from the first reading."""

    step_v = 0.0
    _origin_s = 0.0

    def samples_in(self, seconds: float) -> float:
        return seconds / self.stream.reading_s

    def add(self, chunk: Chunk) -> None:
        if not self._samples:
            self._origin_s = float(chunk.samples[1, 0])
        super().add(chunk)

    def reaches(self, host_s: float, beyond_s: float) -> bool:
        return self._has_passed(host_s + beyond_s)

    def host_lead_s(self, host_s: float) -> float:
        return self._origin_s

    def spans(self, start_s: float, stop_s: float, length_s: float) -> Spans:
        """The readings that ended in this time, each as long as the meter made it."""
        volts, *times_s = np.hstack([chunk.samples for _, chunk in self._chunks])
        starts_s, ends_s = np.array(times_s) - self._origin_s
        inside = (ends_s > start_s) & (ends_s <= stop_s)
        overloaded = np.isinf(volts)
        volts = self.polarity * np.where(overloaded, volts[~overloaded].max(initial=0), volts)
        return Spans(volts[inside], starts_s[inside], ends_s[inside], 1.0 * overloaded[inside])


type Trace = CardTrace | MeterTrace
