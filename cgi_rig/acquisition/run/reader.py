"""The thread that drains the detector, and the watch for one that has fallen silent."""

import math
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from cgi_drivers import CardStream, Chunk, DeviceError
from cgi_drivers.sequence import Player
from cgi_rig.acquisition.run.pace import Pace
from cgi_rig.rig.devices import Devices

_SWITCH_S = 2e-4
_LOOK_S = 0.1
_BREATH_S = 1e-3  # for a detector that does not wait by itself
_EMPTY_READS = 3  # in a row, before it is believed that nothing more is to come
_LAST_LIGHT_S = 0.4  # after the last flip, by when its light has surely been sampled
_CLOCKS_APART_S = 60.0
_STUCK_S = 60.0


@dataclass(frozen=True)
class Quiet:
    """On a virtual clock: the detector has given all that it will until there is a later flip."""

    flipped_s: float


class Reader:
    """It passes on every chunk, and at its end None. If it failed, `check` then says why."""

    def __init__(
        self, devices: Devices, player: Player, put: Callable[[Chunk | Quiet | None], None]
    ) -> None:
        self._devices, self._player, self._put = devices, player, put
        # A driver's own timeout comes first, as it knows more of the cause.
        self._patience_s = 2 * devices.timeout_s
        self._error: BaseException | None = None
        self._newest_s, self._heard_s, self._compared = -math.inf, -math.inf, False
        stream = devices.detector.stream
        self._pace = Pace(stream.rate_hz) if isinstance(stream, CardStream) else None
        self._until_s, self._asked_s = math.inf, time.monotonic()
        # A daemon, so that a driver that never returns cannot keep the program alive.
        self._thread = threading.Thread(target=self._drain, daemon=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Each OpenGL call gives up the GIL, and by default would wait 5 ms to get it back."""
        switch_s = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_S)
        self._thread.start()
        try:
            yield
        except Exception:  # the light of what was shown may still make readings
            self._until_s = (self._player.flipped_s or 0.0) + _LAST_LIGHT_S
            self._thread.join(self._devices.timeout_s)
            raise
        finally:
            self._until_s = -math.inf
            self._thread.join(0 if self._error else self._devices.timeout_s)
            self._put(None)
            sys.setswitchinterval(switch_s)

    def check(self) -> None:
        """For the thread that shows frames to call after each."""
        if not (self._error or self._devices.virtual):
            self._error = self._silence(self._player.flipped_s)
        if self._error:
            raise self._error

    def wait_for[T](self, results: queue.Queue[T | Quiet]) -> T | Quiet:
        """The next of what comes of the chunks, or a `Quiet` if more frames must be shown first."""
        flipped_s = self._player.flipped_s or 0.0
        if not self._devices.virtual:
            return Quiet(flipped_s) if results.empty() else results.get()
        while True:
            with suppress(queue.Empty):
                result = results.get(timeout=_LOOK_S)
                if not (isinstance(result, Quiet) and result.flipped_s < flipped_s):
                    return result
            if self._thread.is_alive() and time.monotonic() - self._asked_s > _STUCK_S:
                self._error = self._failure("is stuck in its read(), which must return None soon")
                raise self._error

    def _drain(self) -> None:
        empty, quiet_s = 0, None
        try:
            while self._until_s > -math.inf:
                before_s, self._asked_s = self._player.flipped_s, time.monotonic()
                if (chunk := self._devices.detector.read()) is not None:
                    self._take(chunk)
                    if chunk.host_s > self._until_s:
                        return
                    empty = 0
                    continue
                empty, quiet_s = (empty + 1 if before_s == quiet_s else 1), before_s
                if empty == _EMPTY_READS and self._devices.virtual and before_s is not None:
                    if error := self._silence(before_s):
                        raise error
                    self._put(Quiet(before_s))
                if empty >= _EMPTY_READS and self._devices.virtual and self._until_s < math.inf:
                    return
                time.sleep(_BREATH_S)
        except BaseException as error:
            self._error = self._error or error
        finally:
            self._put(None)

    def _take(self, chunk: Chunk) -> None:
        # Only at first: later the computer may have been asleep between the flip and the chunk.
        if not self._compared and (flipped_s := self._player.flipped_s) is not None:
            self._compared = True
            if (ahead_s := chunk.host_s - flipped_s) > _CLOCKS_APART_S:
                raise self._failure(f"gives times that are {ahead_s:.3g} s ahead of the flips")
        if self._pace and (rate_hz := self._pace.other_rate_hz(chunk)):
            raise DeviceError(
                f"The detector {self._devices.detector_name} has rate_hz = "
                f"{self._pace.rate_hz:g}, but gives {rate_hz:.4g} samples a second: correct that "
                "rate, and check that no samples are lost or given twice."
            )
        self._newest_s, self._heard_s = chunk.host_s, self._player.flipped_s or -math.inf
        self._put(chunk)

    def _silence(self, flipped_s: float | None) -> DeviceError | None:
        first_s = self._player.first_flip_s
        if flipped_s is None or first_s is None:
            return None
        if flipped_s - max(first_s, self._newest_s) < self._patience_s:
            return None
        if flipped_s - self._heard_s < self._patience_s / 2:
            behind_s = flipped_s - self._newest_s
            return self._failure(f"gives times that are {behind_s:.3g} s behind the flips")
        return self._failure(
            f"has fallen silent: it gave no samples of the last {self._patience_s:g} s"
        )

    def _failure(self, what: str) -> DeviceError:
        return DeviceError(
            f"The detector {self._devices.detector_name} {what}. Check its cable and power, and "
            "that it tells time in seconds by the same clock as the projector."
        )
