"""What is shown to measure a bench."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cgi_calibration.signal import Array

Shape = tuple[int, int]

LONGEST_LAG_S = 0.6
MAINS_PERIODS_S = (1 / 50, 1 / 60)
GREYS = np.rint(np.linspace(0, 255, 33)).astype(int)[1:-1]
HALF_FRAMES = 8
STRIPS = 32
FLAT_CELLS = 10
_DARK_S = 1.0
_SHORTEST_STEP_S = 0.1


class Kind(StrEnum):
    """What `index` means is given after each."""

    STEP = "step"  # 0 for black, 1 for white; of uneven lengths, to find the lag by
    BLINK = "blink"  # the same, for one refresh each
    DARK = "dark"
    GREY = "grey"  # 0 to 255
    HALF = "half"  # which half
    PLANE = "plane"  # 8 × colour + bit
    ROW = "row"  # which strip
    COLUMN = "column"
    CELL = "cell"  # row by row


@dataclass(frozen=True)
class Stimulus:
    kind: Kind
    index: int
    seconds: float

    def frame(self, shape: Shape) -> Array:
        down, across = np.indices(shape, sparse=True)
        match self.kind:
            case Kind.GREY:
                return np.full(shape, self.index, dtype=np.uint8)
            case Kind.PLANE:
                frame = np.zeros((*shape, 3), dtype=np.uint8)
                frame[..., self.index // 8] = 1 << self.index % 8
                return frame
            case Kind.HALF:
                return half_frame(shape, self.index)
            case Kind.ROW:
                lit = STRIPS * down // shape[0] == self.index
            case Kind.COLUMN:
                lit = STRIPS * across // shape[1] == self.index
            case Kind.CELL:
                lit = cell_numbers(shape) == self.index
            case _:
                lit = np.array(self.index == 1)
        return np.asarray(np.broadcast_to(lit, shape) * np.uint8(255))


def half_frame(shape: Shape, which: int) -> Array:
    """Half of the field, or with an odd number the other half.

    The first is a chessboard, which lights about half of any object. The others are the top, the
    left and two bands, which a panel that is rewritten row by row lights at different times.
    """
    down, across = np.indices(shape)
    parts = down + across, 2 * down // shape[0], 2 * across // shape[1], 4 * down // shape[0]
    return np.asarray((parts[which // 2] % 2 == which % 2) * np.uint8(255))


def cell_numbers(shape: Shape) -> Array:
    down, across = (FLAT_CELLS * np.arange(side) // side for side in shape)
    return np.asarray(FLAT_CELLS * down[:, None] + across)


@dataclass(frozen=True)
class Timing:
    """How fast a bench can be asked. `reading_s` is 0 for a card.

    `settling_s` is how long a slow display or detector takes to come to rest.
    """

    period_s: float
    vsync: bool
    reading_s: float = 0.0
    settling_s: float = 0.0

    @property
    def by_frame(self) -> bool:
        """Whether single frames can be told apart."""
        return self.vsync and not self.reading_s

    @property
    def guard_s(self) -> float:
        """What is left out at each end of a stimulus: a slip, the hum filter, a meter's reading."""
        return self.period_s + sum(MAINS_PERIODS_S) / 2 + self.reading_s

    @property
    def level_s(self) -> float:
        return self.whole(
            2 * self.guard_s + self.settling_s + max(1.2 * self.period_s, self.reading_s)
        )

    def whole(self, seconds: float) -> float:
        return float(np.ceil(seconds / self.period_s - 1e-6) * self.period_s)


def for_doctor(timing: Timing, seconds: float, *, planes: bool) -> list[Stimulus]:
    """Any time to spare goes to blinking, since a rare slip takes long to catch."""
    opening = [*_steps(timing, 18), *_levels(timing, Kind.PLANE, range(24 * planes))]
    halves = _halves(timing)
    spare_s = seconds - duration_s([*opening, *_ending()])
    if not timing.by_frame:
        return [*opening, *halves * max(3, int(spare_s / duration_s(halves))), *_ending()]
    halves *= 1 if timing.settling_s > timing.period_s else 3
    blinks = _blinks(timing, (spare_s - 3 * duration_s(halves)) / 2)
    return [*opening, *halves, *blinks, *halves, *blinks, *halves, *_ending()]


def for_calibration(timing: Timing, seconds: float, *, planes: bool, flat: bool) -> list[Stimulus]:
    """The greys or planes are gone through as often as there is time for."""
    opening = list(_steps(timing, 50 if timing.by_frame else 40))
    if flat:
        opening += _levels(timing, Kind.CELL, range(FLAT_CELLS**2))
    else:
        opening += _levels(timing, Kind.ROW, range(STRIPS))
        opening += _levels(timing, Kind.COLUMN, range(STRIPS))
    opening += _blinks(timing, 4.0 * (timing.by_frame and planes))
    kind, indices = (Kind.PLANE, np.arange(24)) if planes else (Kind.GREY, GREYS)
    # Shuffled, so that a lamp that wanders cannot bend the curve.
    parts = np.array_split(np.random.default_rng(0).permutation(indices), 3)
    round_ = [s for part in parts for s in (*_levels(timing, kind, part), *_halves(timing))]
    rounds = int((seconds - duration_s([*opening, *_ending()])) / duration_s(round_))
    return [*opening, *round_ * min(max(rounds, 1), 3), *_ending()]


def duration_s(stimuli: Sequence[Stimulus]) -> float:
    return sum(stimulus.seconds for stimulus in stimuli)


def _steps(timing: Timing, count: int) -> Iterator[Stimulus]:
    least_s = max(timing.level_s, _SHORTEST_STEP_S)
    yield Stimulus(Kind.DARK, 0, LONGEST_LAG_S / 2)
    for step, stretch in enumerate(np.random.default_rng(1).uniform(1, 2.2, count), 1):
        seconds = float(stretch * least_s)
        yield Stimulus(Kind.STEP, step % 2, timing.whole(seconds) if timing.vsync else seconds)


def _levels(timing: Timing, kind: Kind, indices: Sequence[int] | Array) -> list[Stimulus]:
    return [Stimulus(kind, int(index), timing.level_s) for index in indices]


def _halves(timing: Timing) -> list[Stimulus]:
    return [*_levels(timing, Kind.HALF, [0, 1]), *_levels(timing, Kind.GREY, [255, 0])]


def _blinks(timing: Timing, seconds: float) -> list[Stimulus]:
    turns = itertools.islice(itertools.cycle((1, 0)), max(0, int(seconds / timing.period_s)))
    return [Stimulus(Kind.BLINK, index, timing.period_s) for index in turns]


def _ending() -> list[Stimulus]:
    """Long enough for all the light to arrive, and for the noise to be heard alone."""
    return [Stimulus(Kind.DARK, 0, _DARK_S + LONGEST_LAG_S / 2)]
