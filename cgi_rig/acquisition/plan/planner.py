"""Choosing what to show next from what the synchronizer has reported."""

import copy
import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from cgi_rig import limits
from cgi_rig.acquisition.report import Report
from cgi_rig.acquisition.schedule import Again, Block, Guard, LeadIn

_MAX_BLOCK_FRAMES = 128
_MIN_BLOCK_FRAMES = 6
# A lead-in gives the period only roughly, so blocks grow as the markers tell it better.
_FIRST_REFRESHES, _FIRST_FRAMES, _GROWTH = 64, 16, 3
_MEMORY_FRAMES = 3000
_MOST_TRIES = 20


@dataclass(frozen=True)
class Layout:
    """The kind of block that a mode shows, and the most frames in one."""

    block: type[Block]
    longest: int = _MAX_BLOCK_FRAMES


class Guide(Protocol):
    """Whatever decides, from the readings so far, how far into its patterns a run may go."""

    longest_block: int
    enough: bool

    def allowed(self, known: int, *, wait: bool, ended: Callable[[], bool]) -> int:
        """`known` readings are valid. With `wait`, all that follows from those is awaited,
        unless the recording has `ended`.
        """


class Planner:
    """An `endless` run goes round its patterns, and leaves an invalid reading to the next round.

    Only the first `allowed` are shown. `valid` counts the readings that have been reported so.
    It `gave_up` if a pattern has failed too often to be shown again.
    """

    def __init__(
        self, layout: Layout, lead_in: LeadIn, count: int, *, paired: bool, endless: bool = False
    ) -> None:
        self._layout, self._cycle, self._paired, self._endless = layout, count, paired, endless
        self.allowed = self._count = limits.MAX_READINGS if endless else count
        self._fresh = self.valid = self._since_lead_in = 0
        self._again: deque[Again] = deque()
        self._tries, self.gave_up = Counter[int](), False
        self._lead_in: LeadIn | None = lead_in
        self._guard, self._locking, self._winding_up = Guard(), False, False
        self._recent_frames = self._recent_faults = 0.0

    @property
    def wants_more(self) -> bool:
        return self._fresh < self._count

    @property
    def longest_block(self) -> int:
        return self._layout.longest

    def go_on_from(self, shown: int, missing: Sequence[int]) -> None:
        self._fresh, self.valid = shown, shown - len(missing)
        self._again.extend(map(Again, missing))

    def next_section(self) -> LeadIn | Block | None:
        """What to show now, or None if that depends on reports still to come."""
        if self._winding_up or self._locking:
            return None
        if lead_in := self._lead_in:
            self._lead_in, self._locking, self._since_lead_in = None, True, 0
            return lead_in
        guard, kind = self._guard, self._layout.block
        slots = self._block_frames() * kind.patterns_a_frame
        room = max(1, slots // ((1 + self._paired) * (1 + (guard.stride == 1))))
        room = min(room, self._cycle) if self._endless else room
        again = []
        while self._again and room > 0:
            again.append(self._again.popleft())
            room -= 2 if again[-1].reads_as and guard.stride != 1 else 1
        last = min(self._count, self.allowed, self._fresh + max(room, 0))
        patterns = [each.pattern for each in again if not each.reads_as]
        patterns += [fresh % self._cycle for fresh in range(self._fresh, last)]
        guarded = [each for each in again if each.reads_as]
        self._fresh = max(last, self._fresh)
        if not (patterns or guarded):
            return None
        block = kind.of(patterns, guarded, self._paired, guard)
        self._since_lead_in += len(block.frames) * block.hold
        return block

    def likely_section(self) -> LeadIn | Block | None:
        """What will come next unless a report changes that."""
        twin = copy.copy(self)
        twin._again, twin._locking = self._again.copy(), False
        return twin.next_section()

    def wind_up(self) -> None:
        self._winding_up, self._count = True, self._fresh

    def hear(self, report: Report) -> None:
        for again in () if self._endless else report.again:
            self._tries[again.pattern] += 1
            # Where most patterns fail it is the bench that does, and the recorder says so.
            hopeless = self._tries[again.pattern] > _MOST_TRIES and self.valid > self._fresh / 2
            self._again.extend([again] * (not hopeless))
            self.gave_up |= hopeless
        self._guard = report.guard
        if report.block:
            self.valid += int(report.block.valid.sum())
        else:
            self._locking = False
        if not self._locking:  # or one is on its way
            self._lead_in = report.lead_in or self._lead_in
        kept = math.exp(-report.refreshes / _MEMORY_FRAMES)
        self._recent_frames = kept * self._recent_frames + report.refreshes / report.guard.hold
        self._recent_faults = kept * self._recent_faults + report.faults

    def _block_frames(self) -> int:
        """The length that yields most: n / (n + marker) of the frames, times e^(−rate·n) kept."""
        known = (_FIRST_REFRESHES + _GROWTH * self._since_lead_in) // self._guard.hold
        longest = min(max(known, _FIRST_FRAMES), self._layout.longest)
        marker = self._layout.block.marker_frames
        rate = max(self._recent_faults / max(self._recent_frames, 1), 1e-9)
        return round(min(max(math.sqrt(marker / rate) - marker / 2, _MIN_BLOCK_FRAMES), longest))
