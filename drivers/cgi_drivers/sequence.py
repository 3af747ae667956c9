"""Frames that were prepared ahead, and playing them on a projector."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cgi_drivers.protocols import Frame, Projector


@dataclass(frozen=True, eq=False)
class FrameSequence:
    """Each frame stays up for `hold_s`, and at least for one refresh."""

    frames: tuple[Frame, ...]
    hold_s: float = 0.0

    def part(self, start: int, stop: int | None = None) -> FrameSequence:
        return replace(self, frames=self.frames[start:stop])


class Player:
    """Between two flips it does nothing but ask whether to go on.

    If it `blinks`, the corner patch is lit on every other frame. `flipped_s` is the latest flip.
    """

    def __init__(self, projector: Projector, *, blinks: bool = False) -> None:
        self.projector, self._blinks, self._patch = projector, blinks, False
        self.flipped_s: float | None = None
        self.first_flip_s: float | None = None
        self._free_s = 0.0

    def play(self, sequence: FrameSequence, stop: Callable[[], bool] = bool) -> list[float]:
        """Returns the flips, which are fewer than the frames if `stop` was true after one."""
        flips_s = []
        for frame in sequence.frames:
            self._patch ^= self._blinks
            flip_s = self.projector.show(frame, patch=self._patch, not_before_s=self._free_s)
            self.flipped_s, self._free_s = flip_s, flip_s + sequence.hold_s
            if self.first_flip_s is None:
                self.first_flip_s = flip_s
            flips_s.append(flip_s)
            if stop():
                break
        return flips_s
