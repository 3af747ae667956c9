"""A lab's own projector and detector, fitted to the protocols of the built-in ones.

Whatever they give is checked here, so that a fault of theirs is never taken for one of the bench.
"""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from numbers import Real
from typing import Any

import numpy as np

from cgi_drivers import Box, CardStream, Chunk, Detector, Frame
from cgi_drivers.polled import PolledMeter
from cgi_drivers.protocols import CHUNK_S
from cgi_drivers.refresh import USUAL_REFRESH_HZ, vsync_period_s
from cgi_rig import plugins
from cgi_rig.errors import InputError, PartError
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.rig.mode import Mode

FIELD = Box(0, 0, 128, 128)
"""Frames of any size are taken to fill the same field, in whose pixels a calibration counts."""

_ROLES = "light", "reference", "sync"
_LONGEST_CHUNK_S = 1.0
_LONGEST_WAIT_S = 2.0  # for a flip, by a clock that runs far ahead of the real one
_LEAD_IN_S = 3.0  # by when the samples have been through black and white
_ROUNDING = 1e-4  # of their range


@contextmanager
def opened(kind: plugins.Kind, name: str, options: dict[str, Any]) -> Iterator[Any]:
    """The device that a rig file names, given its table's other keys."""
    make = plugins.load(kind, name, ())
    plugins.check_arguments(kind, name, make, (), **options)
    stack = ExitStack()
    with plugins.blamed(kind, name, "could not be opened"):
        device = make(**options)
        if isinstance(device, AbstractContextManager):
            entered = stack.enter_context(device)
            device = device if entered is None else entered
        elif hasattr(device, "close"):
            stack.callback(device.close)
    try:
        yield device
    except BaseException:
        with suppress(Exception):  # one that has failed may fail to close, and so hide the cause
            stack.close()
        raise
    with plugins.blamed(kind, name, "could not be closed"):
        stack.close()


class Own:
    """A device with its name, for messages."""

    def __init__(self, kind: plugins.Kind, name: str, device: Any) -> None:
        self.kind, self.name, self._device = kind, name, device

    def as_kind(self, kind: plugins.Kind) -> Own:
        return Own(kind, self.name, self._device)

    def get(self, attribute: str, default: Any = None) -> Any:
        with plugins.blamed(self.kind, self.name):
            value = getattr(self._device, attribute, None)
        return default if value is None else value

    def number(self, attribute: str) -> float | None:
        value = self.get(attribute)
        if value is not None and not (isinstance(value, Real) and float(value) >= 0):
            raise self.wrong(value, f"a number from 0 up as its {attribute}")
        return None if value in (None, math.inf) else float(value)

    def require(self, attribute: str, what: str) -> None:
        if not self.get(attribute):
            raise PartError(f"The {self.kind} {self.name} has no {attribute}: it needs {what}.")

    def call(self, method: str, *arguments: object) -> Any:
        with plugins.blamed(self.kind, self.name):
            return getattr(self._device, method)(*arguments)

    def finite(self, value: Any, wanted: str) -> float:
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise self.wrong(value, wanted)
        return float(value)

    def wrong(self, got: object, wanted: str) -> PartError:
        return plugins.wrong_result(self.kind, self.name, got, wanted)


class OwnProjector:
    escaped, box = False, FIELD

    def __init__(self, own: Own, shape: Shape, mode: Mode, *, virtual: bool) -> None:
        own.require("show", "a method show(frame, not_before_s)")
        if mode is Mode.PATCH:
            own.require("light_patch", "a method light_patch(lit) for the patch mode")
        self._own, self._blinks = own, mode is Mode.PATCH
        self._black, self._virtual, self._showing = np.zeros(shape, np.uint8), virtual, False
        self._last_flip_s, self._last_real_s = math.inf, 0.0
        self.period_s = 1 / (own.number("refresh_hz") or USUAL_REFRESH_HZ)
        period_s = vsync_period_s(lambda: self.show(self._black), virtual=virtual)
        self.vsync, self.period_s = period_s is not None, period_s or self.period_s

    def show(self, frame: Frame, *, patch: bool = False, not_before_s: float = 0.0) -> float:
        own = self._own
        if self._blinks:
            own.call("light_patch", patch)
        # A copy, which it may keep or change: ours is shown again.
        self._showing = True
        try:
            flip = own.call("show", np.array(frame, order="C"), not_before_s)
        except PartError:
            self._showing = False
            raise
        self._showing, real_s = False, time.perf_counter()
        flip_s = own.finite(flip, "the time of the flip, in seconds")
        passed_s, really_s = flip_s - self._last_flip_s, real_s - self._last_real_s
        self._last_flip_s, self._last_real_s = flip_s, real_s
        if not self._virtual and passed_s > max(_LONGEST_WAIT_S, 10 * really_s):
            raise PartError(
                f"The projector {own.name} says that {passed_s:.3g} s passed between two frames, "
                f"but {really_s:.2g} s did: its show must give seconds, as time.perf_counter does."
            )
        if flip_s < not_before_s - self.period_s:
            raise PartError(
                f"The projector {own.name} showed a frame {not_before_s - flip_s:.3g} s too soon: "
                "its show must wait until not_before_s."
            )
        return flip_s

    def go_dark(self) -> None:
        if not self._showing:  # one that hung, and was interrupted, would hang again
            with suppress(PartError):
                self.show(self._black)


def own_detector(own: Own, mode: Mode, *, virtual: bool) -> Detector:
    """One that samples if it has a `rate_hz`, and otherwise one that is asked for each value."""
    detector: Detector
    if own.get("measure") and not own.get("rate_hz"):
        if virtual:
            raise InputError(
                f"The detector {own.name} is asked for values by the real clock, so it cannot be "
                "virtual: give it rate_hz and read(), or run in real time."
            )
        detector = PolledMeter(
            lambda: own.finite(own.call("measure"), "one finite number"),
            str(own.get("unit", "V")),
            own.number("stale_s") or 0.0,
            own.number("settling_s") or 0.0,
        )
    else:
        detector = _OwnCard(own)
    if mode.has_sync_channel and "sync" not in detector.stream.channels:
        raise InputError(
            f"The {mode} mode needs a second input: give the detector {own.name} "
            'channels = ("light", "sync"), or use mode = "markers".'
        )
    return detector


class _OwnCard:
    """Samples come in lots of any size, and are passed on in chunks of a handy one."""

    def __init__(self, own: Own) -> None:
        own.require("read", "a method read() and a rate_hz, or else a method measure()")
        own.require("rate_hz", "that attribute, the samples that it takes in a second")
        given = own.get("channels", _ROLES[:1])
        channels = tuple(map(str, np.atleast_1d(given)))
        if channels[:1] != _ROLES[:1] or len(set(channels) & set(_ROLES)) < len(channels):
            raise own.wrong(given, f'channels that begin with "light", each one of {_ROLES}')
        self.stream = CardStream(
            channels,
            own.finite(own.number("rate_hz"), "a finite rate_hz"),
            own.number("limit") or None,
            settling_s=own.number("settling_s") or 0.0,
            unit=str(own.get("unit", "V")),
        )
        self._own, self._lots, self._gathered = own, list[Array](), 0
        self._ready: deque[Chunk] = deque()
        self._range, self._taken = np.empty(0), 0

    def read(self) -> Chunk | None:
        rate_hz = self.stream.rate_hz
        while not self._ready:
            if (lot := self._next_lot()) is None:
                return None
            self._lots.append(lot.samples)
            self._gathered += lot.samples.shape[1]
            if self._gathered >= rate_hz * CHUNK_S / 2:
                left, count = self._gathered, math.ceil(self._gathered / rate_hz / _LONGEST_CHUNK_S)
                for part in np.array_split(np.hstack(self._lots), min(count, left), axis=1):
                    left -= part.shape[1]
                    self._ready.append(Chunk(part, lot.host_s - left / rate_hz))
                self._lots, self._gathered = [], 0
        return self._ready.popleft()

    def _next_lot(self) -> Chunk | None:
        own, rows = self._own, len(self.stream.channels)
        if (given := own.call("read")) is None:
            return None
        if not (isinstance(given, tuple | list) and len(given) == 2):
            raise own.wrong(given, "(samples, host_s), or None")
        with plugins.blamed(own.kind, own.name, "gave samples that are not numbers"):
            samples = np.asarray(given[0]).astype(np.float64, casting="same_kind")
        if not samples.size:
            return None
        if np.atleast_2d(samples).shape[:-1] != (rows,):
            raise own.wrong(
                samples, f"samples of shape ({rows}, n): a row for each of its channels"
            )
        if not np.isfinite(samples).all():
            raise PartError(f"The detector {own.name} gave a sample that is NaN or infinite.")
        host_s = own.finite(given[1], "the time by which the samples were taken, in seconds")
        return Chunk(self._as_stored(samples.reshape(rows, -1)), host_s)

    def _as_stored(self, samples: Array) -> Array:
        """The run file keeps seven digits."""
        stored = samples.astype(np.float32).astype(np.float64)
        self._range = np.sort([*self._range, samples[0].min(), samples[0].max()])[[0, -1]]
        self._taken += samples.shape[1]
        coarse = np.abs(stored - samples)[0].max() > _ROUNDING * np.ptp(self._range) > 0
        if coarse and self._taken > _LEAD_IN_S * self.stream.rate_hz:
            raise PartError(
                f"The detector {self._own.name} gives samples near {self._range[0]:.3g} that "
                f"change by only {np.ptp(self._range):.2g}, which is too fine to store: subtract "
                "that offset in its read()."
            )
        return stored
