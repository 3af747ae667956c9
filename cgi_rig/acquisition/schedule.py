"""What goes on the screen, as plain data: a lead-in, then blocks of patterns between markers.

A slot is one thing that the detector sees: a whole frame, or one of a frame's 24 bit planes. It is
a whole number: 2k for pattern k of the run, 2k + 1 for its inverse, and `uniform(g)`, which is
negative, for a field of grey g; below those come the two `HALVES` of a chessboard. A
section is a lead-in or a block, and its `frames` has a row of slots for each frame.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from cgi_drivers.planes import PLANES
from cgi_rig.patterns.source import Array


def uniform(grey: int) -> int:
    return -1 - grey


BLACK, WHITE = uniform(0), uniform(255)
HALVES = WHITE - 1, WHITE - 2


def _spelt(text: str) -> Array:
    return np.array([WHITE if letter == "W" else BLACK for letter in text])


# Moved by one or two frames it contradicts itself, so no pattern beside it can fake a shift.
MARKER = _spelt("KWWK")
# One frame of planes. However it is shifted, at most half of it still fits.
PLANE_MARKER = _spelt("KWWWWWKKWWKWKKWKKKKWKWKW")

GREYS = np.array([96, 144, 192])
# Over these five frames each plane spells out its own number.
PLANE_PROBES = np.where(np.arange(PLANES) >> np.arange(5)[:, None] & 1, WHITE, BLACK)
_PROBES_START = 32
_PROBE_FRAMES = 3  # each is shown so often that most are right even if the rig slips


def _probes(greys: bool) -> list[int]:
    return [*HALVES, *[uniform(grey) for grey in GREYS] * greys]


@dataclass(frozen=True, eq=False)
class LeadIn:
    """Black and white in an order that fits the trace at one lag only, and some probes."""

    frames: Array

    @classmethod
    def for_markers(cls, *, greys: bool) -> Self:
        return cls._coded(np.array(_probes(greys))[:, None])

    @classmethod
    def for_planes(cls) -> Self:
        return cls._coded(PLANE_PROBES)

    @classmethod
    def for_holding(cls, *, greys: bool) -> Self:
        return cls(np.array([*_spelt("KWKKWWKWWKWKKWW"), *_probes(greys), BLACK])[:, None])

    @classmethod
    def _coded(cls, probes: Array) -> Self:
        # A maximum-length sequence, inverted on every other frame to give more edges.
        bits = [1, 0, 0, 0, 0, 0, 0]
        while len(bits) < 76:
            bits.append(bits[-7] ^ bits[-6])
        code = np.where((np.array(bits) + np.arange(len(bits))) % 2, WHITE, BLACK)
        frames = np.tile(np.array([BLACK, BLACK, *code, BLACK])[:, None], probes.shape[1])
        probes = np.repeat(probes, _PROBE_FRAMES, axis=0)
        frames[_PROBES_START : _PROBES_START + len(probes)] = probes
        return cls(frames)


@dataclass(frozen=True)
class Block:
    """Patterns between two markers. Blocks that follow each other share the marker between them.

    A black check frame follows every `stride` frames, and shows if those around it have shifted.
    The last `rechecks` patterns are there to confirm earlier readings.
    """

    patterns: tuple[int, ...]
    paired: bool
    stride: int | None = None
    rechecks: int = 0

    marker_frames: ClassVar[int] = len(MARKER)
    patterns_a_frame: ClassVar[int] = 1

    @property
    def strict(self) -> bool:
        return self.stride == 1

    @cached_property
    def frames(self) -> Array:
        body = self._pattern_slots()
        if self.stride:
            body = np.insert(body, np.arange(self.stride, len(body), self.stride), BLACK)
        return np.concatenate([MARKER, body, MARKER])[:, None]

    @cached_property
    def slots(self) -> Array:
        return self.frames.ravel()

    @cached_property
    def places(self) -> Array:
        """Where each pattern is in `slots`: one column, or two for a pair."""
        return np.flatnonzero(self.slots >= 0).reshape(len(self.patterns), -1)

    @property
    def markers(self) -> tuple[Array, Array]:
        """Where the opening and the closing marker are in `frames`."""
        opening = np.arange(self.marker_frames)
        return opening, opening + len(self.frames) - self.marker_frames

    def cut_short(self, frames_shown: int) -> Self:
        """The block that ends as soon as it can, given the frames that have been shown."""
        begun = max(1, int(np.searchsorted(self.places[:, 0], frames_shown)))
        return self if self.rechecks else replace(self, patterns=self.patterns[:begun])

    def _pattern_slots(self) -> Array:
        return np.ravel(2 * np.array(self.patterns)[:, None] + np.arange(1 + self.paired))


@dataclass(frozen=True)
class PlaneBlock(Block):
    """Each frame's first plane is white and black by turns, so that no frame can repeat unseen."""

    marker_frames = 1
    patterns_a_frame = PLANES - 1

    @cached_property
    def frames(self) -> Array:
        slots = self._pattern_slots()
        # With fewer frames, one marker could be taken for the other.
        count = max(3, -(-len(slots) // self.patterns_a_frame))
        body = np.full(count * self.patterns_a_frame, BLACK)
        body[: len(slots)] = slots
        turns = np.resize([WHITE, BLACK], count)
        return np.vstack([PLANE_MARKER, np.c_[turns, body.reshape(count, -1)], PLANE_MARKER])

    def cut_short(self, frames_shown: int) -> Self:
        return self  # it is over in two seconds


@dataclass(frozen=True)
class Shown:
    """A section that has been on the screen, with the host time of each frame's flip."""

    section: LeadIn | Block
    flips_s: Array
