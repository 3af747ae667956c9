"""What a projector and a detector are. Neither knows the other; both tell time by the host."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
"""Grey levels on the pattern grid, (H, W). Placing it on the screen is the projector's job."""

CHUNK_S = 0.04


class DeviceError(Exception):
    """A device cannot be opened or has failed. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Chunk:
    """Samples as (channels, n), and a host time by which the last of them had been taken."""

    samples: NDArray[np.float64]
    host_s: float


class Projector(Protocol):
    def show(self, frame: Frame) -> float:
        """Put a frame up at the next refresh, and return the host time of that flip."""


class Detector(Protocol):
    """Streams samples on its own clock, without gaps, from the moment it is opened."""

    @property
    def rate_hz(self) -> float: ...

    @property
    def range_v(self) -> float:
        """The size of sample at which it clips."""

    def read(self) -> Chunk | None:
        """The next samples, about `CHUNK_S` of them, or None after a short wait for any."""
