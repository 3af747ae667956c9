"""The drawing side of a run: it shows sections and does nothing else."""

import math
import queue
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cgi_drivers import Projector
from cgi_rig.acquisition.plan.painter import Painter
from cgi_rig.acquisition.plan.planner import Guide, Planner
from cgi_rig.acquisition.plan.schedule import BLACK, Block, LeadIn, Shown
from cgi_rig.acquisition.sync.report import Playback, Report
from cgi_rig.patterns.source import Array

# A report is used once it is this long overdue, never sooner, so that a seed fixes a simulated run.
_REPORT_DELAY_S = 0.15
_IDLE = np.array([BLACK])


class RecorderEndedError(Exception):
    """No more reports will come. The recorder knows why."""


@dataclass(frozen=True)
class Links:
    """To and from the recorder. `reports` ends with None, after `ended` has been set.

    If the devices are `virtual`, the `guide` is waited for.
    """

    publish: Callable[[Shown], None]
    reports: queue.Queue[Report | None]
    ended: threading.Event
    guide: Guide | None = None
    virtual: bool = False


class Presenter:
    """`patch` is whether the corner patch blinks, to count the frames."""

    def __init__(
        self,
        projector: Projector,
        painter: Painter,
        planner: Planner,
        playback: Playback,
        links: Links,
        *,
        patch: bool,
    ) -> None:
        self._projector, self._painter, self._planner = projector, painter, planner
        self._playback, self._links, self._blinks = playback, links, patch
        self._unreported: deque[Shown] = deque()
        self._flipped_s = self._free_s = 0.0
        self._patch = False

    def run(self, stop: threading.Event, seconds: float | None = None) -> None:
        """Show patterns until each has a valid reading, `seconds` are up, or told to stop."""
        guide, end_s = self._links.guide, math.inf

        def stopping() -> bool:
            asked = stop.is_set() or self._projector.escaped
            return asked or self._flipped_s >= end_s or bool(guide and guide.enough)

        marker_flips_s: list[float] = []
        while True:
            self._hear_reports()
            if guide:
                self._planner.allowed = guide.allowed(
                    self._planner.valid, wait=self._links.virtual, ended=self._links.ended.is_set
                )
            if stopping():
                self._planner.wind_up()
            locking = any(isinstance(shown.section, LeadIn) for shown in self._unreported)
            section = None if locking else self._planner.next_section()
            if section is None and not (self._unreported or self._planner.wants_more):
                return
            if section is None:
                marker_flips_s = []
                self._show(_IDLE)
                continue
            if isinstance(section, Block):
                end_s = end_s if seconds is None else min(end_s, self._flipped_s + seconds)
                section, flips_s = self._show_block(section, marker_flips_s, stopping)
                marker_flips_s = flips_s[-section.marker_frames :]
            else:
                flips_s = [self._show(slots) for slots in section.frames]
            shown = Shown(section, np.array(flips_s))
            self._unreported.append(shown)
            self._links.publish(shown)

    def _show_block(
        self, block: Block, flips_s: list[float], stopping: Callable[[], bool]
    ) -> tuple[Block, list[float]]:
        """If told to stop, close the block early, so that what it has shown is not lost."""
        while len(flips_s) < len(block.frames) - block.marker_frames:
            flips_s.append(self._show(block.frames[len(flips_s)]))
            if stopping():
                block = block.cut_short(len(flips_s))
        if block.stride:
            self._hear_reports()
            block = self._planner.with_rechecks(block)
        return block, flips_s + [self._show(slots) for slots in block.frames[len(flips_s) :]]

    def _hear_reports(self) -> None:
        while self._unreported:
            shown = self._unreported[0]
            if (
                self._flipped_s
                < shown.flips_s[-1] + self._playback.reach_s(shown) + _REPORT_DELAY_S
            ):
                return
            if (report := self._links.reports.get()) is None:
                raise RecorderEndedError
            self._unreported.popleft()
            self._playback = report.playback
            self._planner.hear(report)

    def _show(self, slots: Array) -> float:
        if self._links.ended.is_set():
            raise RecorderEndedError
        self._patch ^= self._blinks
        frame = self._painter.paint(slots, self._playback.gamma)
        self._flipped_s = self._projector.show(frame, patch=self._patch, not_before_s=self._free_s)
        self._free_s = self._flipped_s + self._playback.hold_s
        return self._flipped_s
