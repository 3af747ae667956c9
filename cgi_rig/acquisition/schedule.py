"""What goes on the screen, as plain data: a lead-in, then blocks of patterns between markers.

A slot is one thing that the detector sees: a whole frame, or one of a frame's 24 bit planes. It is
a whole number: 2k for pattern k of the run, 2k + 1 for its inverse, either plus `DIMMED`, and
`uniform(g)`, which is negative, for a field of grey g; below those come the `HALVES`. A section is
a lead-in or a block. Its `frames` has a row of slots for each frame, and each frame is shown for
`hold` refreshes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from cgi_calibration.alignment import KnownFrames
from cgi_calibration.stimuli import HALF_FRAMES
from cgi_drivers.planes import PLANES
from cgi_rig.patterns.source import Array


def uniform(grey: int) -> int:
    return -1 - grey


BLACK, WHITE = uniform(0), uniform(255)
HALVES = tuple(WHITE - 1 - which for which in range(HALF_FRAMES))
DIMMED = 1 << 40
DIM_GREY = 224  # three quarters of the light, at the usual gamma
DIM = uniform(DIM_GREY)


def _spelt(text: str) -> Array:
    """K is black, W white and D dim. A digit is one of the halves."""
    named = {"K": BLACK, "W": WHITE, "D": DIM} | {str(k): half for k, half in enumerate(HALVES)}
    return np.array([named[letter] for letter in text.replace(" ", "")])


# Moved by one or two frames it contradicts itself, so no pattern beside it can fake a shift.
MARKER = _spelt("KWWK")
# One frame of planes. However it is shifted, at most half of it still fits.
PLANE_MARKER = _spelt("KWWWWWKKWWKWKKWKKKKWKWKW")

GREYS = np.array([96, 144, 192])
# Over these five frames each plane spells out its own number.
PLANE_PROBES = np.where(np.arange(PLANES) >> np.arange(5)[:, None] & 1, WHITE, BLACK)
_PROBES_START = 32
_PROBE_FRAMES = 3  # each is shown so often that most are right even if the rig slips

# Every half comes after black, after white and after its other half. The long white is for noise.
_LEAD_IN = "KKWK 23W 01K 67W 45K WW K 32K 10W 76K 54W K WWWWWWWW KKKK 232 W 010 K W 676 KK W"
_DIM_PROBES = "DK DW KD DW K WD KK DW D"


@dataclass(frozen=True, eq=False)
class LeadIn:
    """Frames of known content, in an order that fits the trace at one lag only."""

    frames: Array
    hold: int = 1

    @classmethod
    def for_markers(cls, hold: int, *, greys: bool) -> Self:
        probes = np.empty(0, int)
        if greys:
            probes = np.column_stack([-1 - np.tile(GREYS, 3), _spelt("KWKKWWKWK")]).ravel()
        elif hold == 1:
            probes = _spelt(_DIM_PROBES)
        return cls(np.array([*_spelt(_LEAD_IN), *probes, BLACK, BLACK])[:, None], hold)

    @classmethod
    def for_holding(cls, *, greys: bool) -> Self:
        probes = [*HALVES[:2], *[uniform(grey) for grey in GREYS] * greys]
        return cls(np.array([*_spelt("KWKKWWKWWKWKKWW"), *probes, BLACK])[:, None])

    @classmethod
    def for_planes(cls) -> Self:
        # A maximum-length sequence, inverted on every other frame to give more edges.
        bits = [1, 0, 0, 0, 0, 0, 0]
        while len(bits) < 76:
            bits.append(bits[-7] ^ bits[-6])
        code = np.where((np.array(bits) + np.arange(len(bits))) % 2, WHITE, BLACK)
        frames = np.tile(np.array([BLACK, BLACK, *code, BLACK])[:, None], PLANES)
        probes = np.repeat(PLANE_PROBES, _PROBE_FRAMES, axis=0)
        frames[_PROBES_START : _PROBES_START + len(probes)] = probes
        return cls(frames)

    def as_known(self) -> KnownFrames:
        slots = np.repeat(self.frames[:, 0], self.hold)
        others = np.unique(slots, return_inverse=True)[1]
        kinds = np.select([slots == BLACK, slots == WHITE], [0, 1], others + 2)
        guesses = np.where(slots < WHITE, 0.5, np.clip((-1 - slots) / 255, 0, 1) ** 2)
        halves = np.maximum(HALVES[0] - slots, -1)
        grey, binary = (slots < BLACK) & (slots > WHITE), uniform(GREYS[0]) not in slots
        return KnownFrames(kinds, grey, guesses, halves, self.hold, binary)


@dataclass(frozen=True)
class Guard:
    """How patterns are shown so that none can pass for its neighbour.

    A uniform check frame follows every `stride` frames, which is 1 or even. If `dimmed`, every
    other pattern is. With a stride of 1 the check frames are white if the patterns are `dark`, and
    otherwise mostly black. A display that `shows_dim` has a third kind of check frame.
    """

    hold: int = 1
    stride: int | None = None
    dimmed: bool = False
    dark: bool = False
    shows_dim: bool = False


@dataclass(frozen=True)
class Again:
    """A pattern that lacks a valid reading.

    To be guarded, it has `reads_as`: for each of its frames, any uniform one that it is near.
    """

    pattern: int
    reads_as: tuple[int | None, ...] = ()


@dataclass(frozen=True, eq=False)
class Block:
    """Patterns between two markers. Blocks that follow each other share the marker between them."""

    frames: Array
    paired: bool
    hold: int = 1

    marker_frames: ClassVar[int] = len(MARKER)
    patterns_a_frame: ClassVar[int] = 1

    @classmethod
    def of(
        cls, patterns: Sequence[int], guarded: Sequence[Again], paired: bool, guard: Guard
    ) -> Self:
        if guard.stride == 1:
            alike = (BLACK if guard.dark else None,) * (1 + paired)
            patterns, guarded = [], [*(Again(k, alike) for k in patterns), *guarded]
        body = _slots(patterns, paired)
        if stride := guard.stride:
            # The turn changes at each check frame, so that an error in the dimming has no pattern.
            turns = np.arange(len(body))
            body += DIMMED * guard.dimmed * ((turns + turns // stride) % 2)
            places = np.arange(stride, len(body), stride)
            kinds = [WHITE, DIM, BLACK] if guard.dimmed else [WHITE, BLACK]
            body = np.insert(body, places, np.resize(kinds, len(places)))
        frames = [*MARKER, *body]
        _add_guarded(frames, guarded, paired, guard)
        return cls(np.array([*frames, *MARKER])[:, None], paired, guard.hold)

    @cached_property
    def slots(self) -> Array:
        return self.frames.ravel()

    @cached_property
    def places(self) -> Array:
        """Where each pattern is in `slots`: one column, or two for a pair."""
        return np.flatnonzero(self.slots >= 0).reshape(-1, 1 + self.paired)

    @property
    def patterns(self) -> Array:
        return np.asarray(self.slots[self.places[:, 0]] % DIMMED // 2)

    def gains(self, dim: float) -> Array:
        """The share of its full light that each slot has, if a dimmed one has `dim`."""
        return np.where(self.slots >= DIMMED, dim, 1.0)

    @property
    def markers(self) -> tuple[Array, Array]:
        """Where the opening and the closing marker are in `frames`."""
        opening = np.arange(self.marker_frames)
        return opening, opening + len(self.frames) - self.marker_frames

    @property
    def references(self) -> Array:
        """Which slots give the levels of black, white and dimmed white."""
        return np.asarray(self.slots < 0)

    @property
    def reference_ends(self) -> tuple[Array, Array]:
        """Where those of the two markers are in `slots`."""
        return self.markers

    def cut_short(self, frames_shown: int) -> Self:
        """The block that ends as soon as it can, given the frames that have been shown."""
        begun = max(1, int(np.searchsorted(self.places[:, 0], frames_shown)))
        end = max(frames_shown, self.places[begun - 1, -1] + 1)
        return replace(self, frames=np.vstack([self.frames[:end], self.frames[-len(MARKER) :]]))


@dataclass(frozen=True, eq=False)
class PlaneBlock(Block):
    """Each frame's first plane is white and black by turns, so that no frame can repeat unseen."""

    marker_frames = 1
    patterns_a_frame = PLANES - 1

    @classmethod
    def of(
        cls, patterns: Sequence[int], guarded: Sequence[Again], paired: bool, guard: Guard
    ) -> Self:
        slots = _slots([*patterns, *(again.pattern for again in guarded)], paired)
        # With fewer frames, one marker could be taken for the other.
        count = max(3, -(-len(slots) // cls.patterns_a_frame))
        body = np.full(count * cls.patterns_a_frame, BLACK)
        body[: len(slots)] = slots
        turns = np.resize([WHITE, BLACK], count)
        return cls(
            np.vstack([PLANE_MARKER, np.c_[turns, body.reshape(count, -1)], PLANE_MARKER]), paired
        )

    @property
    def references(self) -> Array:
        """One a frame, since a lamp flickers from frame to frame."""
        places = np.arange(len(self.slots))
        return np.asarray((places % PLANES == 0) | np.isin(places, self.reference_ends))

    @property
    def reference_ends(self) -> tuple[Array, Array]:
        black_and_white = np.array([0, 3])
        return black_and_white, black_and_white + len(self.slots) - PLANES

    def cut_short(self, frames_shown: int) -> Self:
        return self  # it is over in two seconds


def _add_guarded(frames: list[int], guarded: Sequence[Again], paired: bool, guard: Guard) -> None:
    """Each frame stands between check frames that it does not read as. Every third is another
    than the rest, or a shift by two frames would fit as well.
    """
    slots = _slots([again.pattern for again in guarded], paired)
    alike = [*(uniform for again in guarded for uniform in again.reads_as), None]
    for turn, slot in enumerate(slots):
        # Where some patterns read as black or as white, any may.
        extreme = guard.shows_dim and {BLACK, WHITE} & {alike[turn], alike[turn + 1]}
        order = [*[DIM] * bool(extreme), BLACK, WHITE]
        if not (WHITE <= frames[-1] <= BLACK and frames[-1] != alike[turn]):
            frames.append(next(check for check in order if check != alike[turn]))
        order = order[::-1] if turn % 3 == 2 else order
        check = min(order, key=lambda check: (check == alike[turn], check == alike[turn + 1]))
        frames += [slot, check]
    if guarded and frames[-1] == BLACK:
        frames.pop()  # the marker begins with one


def _slots(patterns: Sequence[int], paired: bool) -> Array:
    return np.ravel(2 * np.array(patterns, dtype=np.int64)[:, None] + np.arange(1 + paired))


@dataclass(frozen=True, eq=False)
class Shown:
    """A section that has been on the screen, with the host time of each flip if that is known."""

    section: LeadIn | Block
    flips_s: Array | None
