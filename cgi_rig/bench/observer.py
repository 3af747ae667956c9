"""Showing stimuli, and collecting the light that comes of them."""

import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from cgi_calibration.recording import Recording, to_card_clock
from cgi_calibration.signal import Signal
from cgi_calibration.stimuli import Stimulus, Timing
from cgi_drivers import CardStream, Chunk, Frame, MeterStream
from cgi_drivers.protocols import CHUNK_S
from cgi_drivers.sequence import FrameSequence, Player
from cgi_drivers.settings import ScreenSettings
from cgi_rig.acquisition.run.reader import Quiet, Reader
from cgi_rig.rig.devices import Devices, open_devices
from cgi_rig.rig.file import Rig

_METER_RATE_HZ = 1000.0


class EscapedError(KeyboardInterrupt):
    """Somebody pressed Escape at the bench."""


@dataclass(frozen=True)
class Observer:
    devices: Devices
    player: Player
    reader: Reader
    chunks: queue.Queue[Chunk | Quiet | None]

    @property
    def timing(self) -> Timing:
        projector, stream = self.devices.projector, self.devices.detector.stream
        reading_s = (
            1.25 * stream.reading_s + stream.stale_s if isinstance(stream, MeterStream) else 0.0
        )
        return Timing(projector.period_s, projector.vsync, reading_s)

    @property
    def seconds(self) -> float:
        """For how long it has been showing frames."""
        return (self.player.flipped_s or 0.0) - (self.player.first_flip_s or 0.0)

    def play(self, sequence: FrameSequence) -> list[float]:
        self.reader.check()
        if self.devices.projector.escaped:
            raise EscapedError
        return self.player.play(sequence)

    def hold(self, frame: Frame, seconds: float) -> list[float]:
        """Keep a frame up for so long. Returns its flips; the next frame may follow at once."""
        if (timing := self.timing).vsync:
            return self.play(FrameSequence((frame,) * max(1, round(seconds / timing.period_s))))
        first_s = self.play(FrameSequence((frame,), seconds))
        return first_s + self.play(FrameSequence((frame,)))

    def chunks_until(self, host_s: float, meanwhile: Frame) -> list[Chunk]:
        """Those not yet taken, up to about a flip. A frame stays up until they have come."""
        taken: list[Chunk] = []
        due_s = host_s - 2 * CHUNK_S - self.timing.reading_s
        while not (taken and taken[-1].host_s > due_s):
            if isinstance(chunk := self.reader.wait_for(self.chunks), Chunk):
                taken.append(chunk)
            else:
                self.hold(meanwhile, 2 * CHUNK_S)
        return taken

    def record(
        self, stimuli: Sequence[Stimulus], timing: Timing, on_progress: Callable[[], None]
    ) -> Recording:
        flips = []
        frames = {
            stimulus: stimulus.frame(self.devices.shape) for stimulus in dict.fromkeys(stimuli)
        }
        for stimulus in stimuli:
            flips.append(self.hold(frames[stimulus], stimulus.seconds))
            on_progress()
        flips_s = np.concatenate(flips)
        chunks = self.chunks_until(flips_s[-1], frames[stimuli[-1]])
        stream = self.devices.detector.stream
        rows = dict(zip(stream.channels, np.hstack([c.samples for c in chunks]), strict=True))
        overloaded = np.isinf(rows["light"])
        limit = (
            float(rows["light"][~overloaded].max(initial=0)) if overloaded.any() else stream.limit
        )
        rows["light"] = np.where(overloaded, limit or 0.0, rows["light"])
        if isinstance(stream, CardStream):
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
        return Recording(stimuli, flips_s[firsts], flips_s, timing, light, light, limit, signals)


@contextmanager
def observing(rig: Rig, *, mirrored: bool = False) -> Iterator[Observer]:
    """The rig's devices, with frames that cover all of its field, and unmirrored unless asked."""
    if isinstance(rig.projector, ScreenSettings) and not mirrored:
        plain = {"flip_x": False, "flip_y": False, "pixel_aspect": 1}  # as the screen counts
        rig = replace(rig, projector=rig.projector.model_copy(update=plain))
    # The corner patch would lie on these frames, and they need no counter.
    rig = replace(rig, sync=rig.sync.model_copy(update={"mode": rig.sync.mode.without_patch}))
    chunks: queue.Queue[Chunk | Quiet | None] = queue.Queue()
    with open_devices(rig, None) as devices:
        reader = Reader(devices, player := Player(devices.projector), chunks.put)
        with reader.running():
            yield Observer(devices, player, reader, chunks)
