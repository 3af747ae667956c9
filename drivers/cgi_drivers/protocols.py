"""What a projector and a detector are. Neither knows the other; both tell time by the host."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
"""Greys (H, W) or colours (H, W, 3) on the pattern grid. The projector places it on the screen."""

CHUNK_S = 0.04


class DeviceError(Exception):
    """A device cannot be opened or has failed. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Box:
    """Part of a screen. Pixels count from the top left."""

    left: int
    top: int
    width: int
    height: int


class Projector(Protocol):
    @property
    def period_s(self) -> float:
        """The time between refreshes: measured with vsync, and otherwise the screen's own word."""

    @property
    def vsync(self) -> bool:
        """Whether a flip waits for the refresh."""

    @property
    def box(self) -> Box:
        """Where on the screen the frames are."""

    @property
    def escaped(self) -> bool:
        """Whether somebody at the bench has asked to stop."""

    def show(self, frame: Frame, *, patch: bool = False, not_before_s: float = 0.0) -> float:
        """Put a frame up as soon as may be, and return the host time of that flip.

        `patch` lights a square in the screen's corner, apart from the frame.
        """


class CardStream(Struct, frozen=True, tag_field="kind", tag="card"):
    """Samples without gaps, `rate_hz` a second, of "light" and perhaps of "reference" and "sync".

    `channels` names a chunk's rows. Light clips at ±`limit`, and takes `settling_s` to follow a
    change. With a `step`, each sample is that times a 16-bit whole number.
    """

    channels: tuple[str, ...]
    rate_hz: float
    limit: float | None = None
    step: float | None = None
    settling_s: float = 0.0
    unit: str = "V"
    volts_per_ampere: float | None = None


class MeterStream(Struct, frozen=True, tag_field="kind", tag="meter"):
    """Values asked for one at a time, each taken between its host times "start" and "end".

    One takes about `reading_s`, and may rest on light from `stale_s` before it was asked for.
    """

    reading_s: float
    stale_s: float = 0.0
    settling_s: float = 0.0
    unit: str = "V"
    channels: tuple[str, ...] = ("light", "start", "end")
    limit: ClassVar[None] = None


type Stream = CardStream | MeterStream
"""What a detector's chunks hold."""


@dataclass(frozen=True)
class Chunk:
    """Samples as (channels, n), and a host time by which the last of them had been taken."""

    samples: NDArray[np.float64]
    host_s: float


class Detector(Protocol):
    @property
    def stream(self) -> Stream: ...

    def read(self) -> Chunk | None:
        """The next samples, about `CHUNK_S` of them, or None after a short wait for any."""
