"""Showing stimuli, and collecting the light that comes of them."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from cgi_calibration.recording import Recording, to_card_clock
from cgi_calibration.signal import Signal
from cgi_calibration.stimuli import Stimulus, Timing, duration_s
from cgi_drivers import Chunk, Frame
from cgi_drivers.placement import Box
from cgi_drivers.protocols import CHUNK_S
from cgi_rig.acquisition.run.loop import quick_turns, read_until
from cgi_rig.patterns.source import Shape
from cgi_rig.rig.devices import Devices, field_of, open_devices
from cgi_rig.rig.file import Rig

_SIDE = 128  # stimuli need no finer grid than about this
_METER_RATE_HZ = 1000.0


class EscapedError(KeyboardInterrupt):
    """Somebody pressed Escape at the bench."""


@dataclass(frozen=True)
class Observer:
    devices: Devices
    shape: Shape
    chunks: queue.Queue[Chunk | None]
    reader: Future[None]

    @property
    def timing(self) -> Timing:
        projector, stream = self.devices.projector, self.devices.detector.stream
        reading_s = 0.0 if stream.rate_hz else 1.25 * stream.reading_s + stream.stale_s
        return Timing(projector.period_s, projector.vsync, reading_s)

    def hold(self, frame: Frame, seconds: float) -> list[float]:
        """Keep a frame up for so long. Returns its flips; the next frame may follow at once."""
        projector, timing = self.devices.projector, self.timing
        if self.reader.done():
            self.reader.result()
        if projector.escaped:
            raise EscapedError
        if timing.vsync:
            return [projector.show(frame) for _ in range(max(1, round(seconds / timing.period_s)))]
        first_s = projector.show(frame)
        return [first_s, projector.show(frame, not_before_s=first_s + seconds)]

    def chunks_until(self, host_s: float) -> list[Chunk]:
        """Those not yet taken, up to the last that is sure to have come by a flip."""
        stream, taken = self.devices.detector.stream, []
        while (chunk := self.chunks.get()) is not None:
            taken.append(chunk)
            if chunk.host_s > host_s - 2 * CHUNK_S - stream.reading_s:
                return taken
        self.reader.result()
        return taken

    def record(
        self, stimuli: Sequence[Stimulus], on_progress: Callable[[float], None]
    ) -> Recording:
        flips, total_s = [], duration_s(stimuli)
        frames = {stimulus: stimulus.frame(self.shape) for stimulus in dict.fromkeys(stimuli)}
        for stimulus in stimuli:
            flips.append(self.hold(frames[stimulus], stimulus.seconds))
            on_progress(min((flips[-1][-1] - flips[0][0]) / total_s, 1))
        flips_s = np.concatenate(flips)
        chunks, stream = self.chunks_until(flips_s[-1]), self.devices.detector.stream
        rows = dict(zip(stream.channels, np.hstack([c.samples for c in chunks]), strict=True))
        if stream.rate_hz:
            taken_s = np.cumsum([chunk.samples.shape[1] for chunk in chunks]) / stream.rate_hz
            flips_s = to_card_clock(flips_s, np.array([chunk.host_s for chunk in chunks]), taken_s)
            signals = {name: Signal(row, stream.rate_hz) for name, row in rows.items()}
        else:
            middles_s = (rows["start"] + rows["end"]) / 2
            times_s = np.arange(middles_s[0], middles_s[-1], 1 / _METER_RATE_HZ)
            nearest = np.searchsorted((middles_s[1:] + middles_s[:-1]) / 2, times_s)
            signals = {"light": Signal(rows["light"][nearest], _METER_RATE_HZ, times_s[0])}
        firsts = np.cumsum([0, *map(len, flips)]).clip(max=len(flips_s) - 1)
        light = signals.pop("light")
        return Recording(
            stimuli, flips_s[firsts], flips_s, self.timing, light, stream.limit, signals
        )


@contextmanager
def observing(rig: Rig, *, mirrored: bool = False) -> Iterator[Observer]:
    """The rig's devices, with frames that cover all of its field, and unmirrored unless asked."""
    field: Box = field_of(rig)
    scale = max(1, min(field.height, field.width) // _SIDE)
    shape = field.height // scale, field.width // scale
    projector = rig.projector
    if not mirrored:
        projector = projector.model_copy(update={"flip_x": False, "flip_y": False})
    # The corner patch would lie on these frames, and they need no counter.
    sync = rig.sync.model_copy(update={"mode": rig.sync.mode.replace("patch", "markers")})
    chunks: queue.Queue[Chunk | None] = queue.Queue()
    done = threading.Event()
    with (
        open_devices(
            rig.model_copy(update={"projector": projector, "sync": sync}), shape
        ) as devices,
        quick_turns(),
        ThreadPoolExecutor(1) as thread,
    ):
        reader = thread.submit(read_until, devices.detector, chunks.put, done)
        try:
            yield Observer(devices, shape, chunks, reader)
        finally:
            done.set()
