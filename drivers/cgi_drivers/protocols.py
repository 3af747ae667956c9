"""What a projector and a detector are. Neither knows the other; both tell time by the host."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from cgi_drivers.placement import Box

Frame = NDArray[np.uint8]
"""Greys (H, W) or colours (H, W, 3) on the pattern grid. The projector places it on the screen."""

CHUNK_S = 0.04


class DeviceError(Exception):
    """A device cannot be opened or has failed. The message names the cause and the remedy."""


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


@dataclass(frozen=True)
class Stream:
    """What a detector's chunks hold. `channels` names their rows.

    A card takes `rate_hz` samples a second, without gaps, of "light" and perhaps of "reference"
    and "sync". A meter has no rate: it gives readings of "light", each taken between its host
    times "start" and "end". One takes about `reading_s`, and starts `stale_s` before it was asked
    for. Light clips at `limit`, and takes `settling_s` to follow a step.
    """

    channels: tuple[str, ...]
    rate_hz: float = 0.0
    limit: float = math.inf
    settling_s: float = 0.0
    reading_s: float = 0.0
    stale_s: float = 0.0
    unit: str = "V"
    volts_per_ampere: float | None = None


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
