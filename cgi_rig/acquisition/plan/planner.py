"""Choosing what to show next from what the synchronizer has reported."""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from cgi_rig import limits
from cgi_rig.acquisition.report import Report
from cgi_rig.acquisition.schedule import MARKER, Block, LeadIn

_MAX_BLOCK_FRAMES = 128
_FIRST_BLOCK_FRAMES = 64
_MIN_BLOCK_FRAMES = 6
_STRICT_BLOCK_FRAMES = 64
_MEMORY_FRAMES = 3000

# Check frames thin out as the rig proves itself: one in every (frames so far / this).
_CHECK_FRAME_DIVISOR = 14
_MIN_STRIDE = 8

_SPARE_SHARE = 60 / 54.2 - 1
_LAST_RECHECK_FRAMES = 20
_MIN_ALLOWANCE = 16


@dataclass(frozen=True)
class Layout:
    """The sections of a mode. `counted` frames carry a counter, and so need no other check."""

    lead_in: LeadIn
    block: type[Block]
    counted: bool = False
    longest: int = _MAX_BLOCK_FRAMES


class Guide(Protocol):
    """Whatever decides, from the readings so far, how far into its patterns a run may go."""

    longest_block: int
    enough: bool

    def allowed(self, known: int, *, wait: bool, ended: Callable[[], bool]) -> int:
        """`known` readings are valid. With `wait`, all that follows from those is awaited,
        unless the recording has `ended`.
        """


def recheck_allowance(pattern_frames: int) -> float:
    """The frames that rechecks may take on a trusted rig and leave nine in ten for readings."""
    markers = len(MARKER) * (pattern_frames / _MAX_BLOCK_FRAMES + 1.5)
    check_frames = _CHECK_FRAME_DIVISOR * math.log1p(pattern_frames / 100)
    spare = _SPARE_SHARE * pattern_frames - markers - check_frames - _LAST_RECHECK_FRAMES
    return max(spare, _MIN_ALLOWANCE)


class Planner:
    """An `endless` run goes round its patterns, and leaves an invalid reading to the next round.

    Only the first `allowed` are shown. `valid` counts the readings that have been reported so.
    """

    def __init__(self, layout: Layout, count: int, *, paired: bool, endless: bool = False) -> None:
        self._layout, self._cycle, self._paired, self._endless = layout, count, paired, endless
        self.allowed = self._count = limits.MAX_READINGS if endless else count
        self._fresh = self.valid = 0
        self._again: deque[int] = deque()
        self._recheck: deque[int] = deque()
        self._needs_lock = True
        self._strict = self._winding_up = False
        self._frames = len(layout.lead_in.frames)
        self._recent_frames = self._recent_faults = 0.0

    @property
    def wants_more(self) -> bool:
        return self._fresh < self._count

    @property
    def longest_block(self) -> int:
        return self._layout.longest

    def go_on_from(self, shown: int, missing: Sequence[int]) -> None:
        self._fresh, self.valid = shown, shown - len(missing)
        self._again.extend(missing)

    def next_section(self) -> LeadIn | Block | None:
        """What to show now, or None if that depends on reports still to come."""
        if self._needs_lock:
            self._needs_lock = self._winding_up
            return None if self._winding_up else self._layout.lead_in
        length = self._block_frames()
        slots = length * self._layout.block.patterns_a_frame
        room = max(1, slots // ((1 + self._paired) * (1 + self._strict)))
        rechecks = _take(self._recheck, room)
        room = min(room, self._cycle) if self._endless else room
        patterns = [] if self._winding_up else _take(self._again, room - len(rechecks))
        last = min(
            self._count, self.allowed, self._fresh + max(room - len(rechecks) - len(patterns), 0)
        )
        patterns += [*(fresh % self._cycle for fresh in range(self._fresh, last)), *rechecks]
        self._fresh = last
        if not patterns:
            return None
        self._frames += length
        return self._layout.block(
            tuple(patterns), self._paired, self._stride(length), len(rechecks)
        )

    def likely_section(self) -> LeadIn | Block | None:
        """What will come next unless a report changes that."""
        twin = copy.copy(self)
        twin._again, twin._recheck = self._again.copy(), self._recheck.copy()
        return twin.next_section()

    def with_rechecks(self, block: Block) -> Block:
        """A block that is about to close, with a few rechecks that were asked for meanwhile."""
        added = _take(self._recheck, len(block.patterns) // 4)
        rechecks = block.rechecks + len(added)
        return (
            replace(block, patterns=(*block.patterns, *added), rechecks=rechecks)
            if added
            else block
        )

    def put_back(self, rechecks: Sequence[int]) -> None:
        self._recheck.extendleft(reversed(rechecks))

    def wind_up(self) -> None:
        """From now on, show only what is needed to settle the readings already taken."""
        self._winding_up, self._count = True, self._fresh

    def hear(self, report: Report) -> None:
        self._again.extend(() if self._endless else report.again)
        self.valid += sum(int(block.valid.sum()) for block in report.settled)
        self._recheck.extend(report.recheck)
        self._needs_lock |= report.lost
        self._strict = report.slipping
        kept = math.exp(-report.frames / _MEMORY_FRAMES)
        self._recent_frames = kept * self._recent_frames + report.frames
        self._recent_faults = kept * self._recent_faults + report.faults

    def _stride(self, length: int) -> int | None:
        if self._layout.counted:
            return None
        proven = self._frames - length // 2
        return 1 if self._strict else max(_MIN_STRIDE, proven // _CHECK_FRAME_DIVISOR)

    def _block_frames(self) -> int:
        """The length that yields most: n / (n + marker) of the frames, times e^(−rate·n) kept."""
        longest = _MAX_BLOCK_FRAMES if self._frames > _MAX_BLOCK_FRAMES else _FIRST_BLOCK_FRAMES
        longest = min(_STRICT_BLOCK_FRAMES if self._strict else longest, self._layout.longest)
        marker = self._layout.block.marker_frames
        rate = max(self._recent_faults / max(self._recent_frames, 1), 1e-9)
        return round(min(max(math.sqrt(marker / rate) - marker / 2, _MIN_BLOCK_FRAMES), longest))


def _take(queue: deque[int], most: int) -> list[int]:
    return [queue.popleft() for _ in range(min(most, len(queue)))]
