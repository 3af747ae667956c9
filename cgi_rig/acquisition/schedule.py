"""What goes on the screen, as plain data: a preamble, then blocks of patterns between markers.

A frame is a whole number: 2k for pattern k of the run, 2k + 1 for its inverse, and `uniform(g)`,
which is negative, for a field of grey g.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgi_rig.patterns.source import Array


def uniform(grey: int) -> int:
    return -1 - grey


BLACK, WHITE = uniform(0), uniform(255)

# Moved by one or two frames it contradicts itself, so no pattern beside it can fake a shift.
MARKER = np.array([BLACK, WHITE, WHITE, BLACK])
OPENING, BODY, CLOSING = slice(None, 4), slice(4, -4), slice(-4, None)  # of a block's frames

GREYS = np.array([96, 144, 192])
_GREY_FRAMES = 3  # the middle one is right even if the rig slips


@dataclass(frozen=True)
class Preamble:
    """Black and white in an order that fits the trace at one lag only, and perhaps some greys."""

    with_greys: bool

    @cached_property
    def frames(self) -> Array:
        # A maximum-length sequence, inverted on every other frame to give more edges.
        bits = [1, 0, 0, 0, 0, 0, 0]
        while len(bits) < 76:
            bits.append(bits[-7] ^ bits[-6])
        frames = np.where((np.array(bits) + np.arange(len(bits))) % 2, WHITE, BLACK)
        if self.with_greys:
            greys = np.repeat([uniform(grey) for grey in GREYS], _GREY_FRAMES)
            frames[30 : 30 + len(greys)] = greys
        return np.concatenate([[BLACK, BLACK], frames, [BLACK]])


@dataclass(frozen=True)
class Block:
    """Patterns between two markers. Blocks that follow each other share the marker between them.

    The last `rechecks` patterns are there to confirm earlier readings. A black sentinel frame
    follows every `stride` frames, and shows if the frames around it have shifted.
    """

    patterns: tuple[int, ...]
    paired: bool
    stride: int
    rechecks: int = 0

    @property
    def strict(self) -> bool:
        return self.stride == 1

    @cached_property
    def frames(self) -> Array:
        body = (2 * np.array(self.patterns)[:, None] + np.arange(1 + self.paired)).ravel()
        body = np.insert(body, np.arange(self.stride, len(body), self.stride), BLACK)
        return np.concatenate([MARKER, body, MARKER])

    @cached_property
    def places(self) -> Array:
        """Where each pattern is in `frames`: one column, or two for a pair."""
        return np.flatnonzero(self.frames >= 0).reshape(len(self.patterns), -1)


@dataclass(frozen=True)
class Shown:
    """A passage that has been on the screen, with the host time of each frame's flip."""

    passage: Preamble | Block
    flips_s: Array
