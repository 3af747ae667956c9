"""The simulated bench's time: the wall clock, or a virtual one that the projector drives."""

import threading
import time
from typing import Protocol

_PATIENCE_S = 0.02


class Clock(Protocol):
    def now(self) -> float: ...

    def pass_until(self, time_s: float) -> None:
        """Let time pass, as a projector does while it waits for a refresh."""

    def wait_until(self, time_s: float) -> bool:
        """Wait briefly for a time, as a detector does. Returns whether it has come."""


class WallClock:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._start

    def pass_until(self, time_s: float) -> None:
        time.sleep(max(0.0, time_s - self.now()))

    def wait_until(self, time_s: float) -> bool:
        self.pass_until(min(time_s, self.now() + _PATIENCE_S))
        return self.now() >= time_s


class VirtualClock:
    def __init__(self) -> None:
        self._now = 0.0
        self._moved = threading.Condition()

    def now(self) -> float:
        return self._now

    def pass_until(self, time_s: float) -> None:
        with self._moved:
            self._now = max(self._now, time_s)
            self._moved.notify_all()

    def wait_until(self, time_s: float) -> bool:
        with self._moved:
            return self._moved.wait_for(lambda: self._now >= time_s, _PATIENCE_S)
