"""The showing side of a run: it plays one section after another, and does nothing else."""

import math
import queue
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass

import numpy as np

from cgi_drivers.sequence import FrameSequence, Player
from cgi_rig.acquisition.plan.painter import Prepare
from cgi_rig.acquisition.plan.planner import Guide, Planner
from cgi_rig.acquisition.report import Playback, Report
from cgi_rig.acquisition.run.reader import Quiet, Reader
from cgi_rig.acquisition.schedule import BLACK, Block, LeadIn, Shown

# A report is used once it is this long overdue, never sooner, so that a seed fixes a simulated run.
_REPORT_DELAY_S = 0.15
_LONGER_DELAY = 1.25
_MOST_UNREPORTED = 8  # sections, by which the recorder may fall behind before it is waited for
_SPARE_SHARE = 0.4  # of a refresh, that may go to waiting for frames and still make the next flip


class RecorderEndedError(Exception):
    """No more reports will come. The recorder knows why."""


@dataclass(frozen=True)
class Links:
    """To and from the other threads. `reports` ends with None, after `ended` has been set.

    If the devices are `virtual`, frames, reports and the `guide` are all waited for.
    """

    prepare: Prepare
    reader: Reader
    publish: Callable[[Shown], None]
    reports: queue.Queue[Report | Quiet | None]
    ended: threading.Event
    guide: Guide | None = None
    virtual: bool = False


class Presenter:
    def __init__(self, player: Player, planner: Planner, playback: Playback, links: Links) -> None:
        self._player, self._planner, self._playback, self._links = player, planner, playback, links
        self._unreported: deque[tuple[LeadIn | Block, float]] = deque()
        self._delay_s = _REPORT_DELAY_S
        self._black = links.prepare(np.array([[BLACK]]), playback).result().frames
        self._marker_flips_s: list[float] = []

    @property
    def _flipped_s(self) -> float:
        return self._player.flipped_s or 0.0

    def run(self, stop: threading.Event, seconds: float | None = None) -> None:
        """Show patterns until each has a valid reading, `seconds` are up, or told to stop."""
        guide, planner, end_s = self._links.guide, self._planner, math.inf

        def stopping() -> bool:
            asked = stop.is_set() or self._player.projector.escaped
            return asked or self._flipped_s >= end_s or bool(guide and guide.enough)

        while True:
            self._hear_reports()
            if guide:
                planner.allowed = guide.allowed(
                    planner.valid, wait=self._links.virtual, ended=self._links.ended.is_set
                )
            if stopping():
                planner.wind_up()
            waiting = len(self._unreported) >= _MOST_UNREPORTED
            if (section := None if waiting else planner.next_section()) is None:
                if not (self._unreported or planner.wants_more):
                    return
                self._idle()
                continue
            sequence = self._when_ready(section)
            if likely := planner.likely_section():
                self._prepare(likely)
            if isinstance(section, Block):
                end_s = end_s if seconds is None else min(end_s, self._flipped_s + seconds)
                shown = self._show_block(section, sequence, stopping)
            else:
                shown, self._marker_flips_s = Shown(section, np.array(self._play(sequence))), []
            self._unreported.append((shown.section, self._flipped_s))
            self._links.publish(shown)

    def _when_ready(self, section: LeadIn | Block) -> FrameSequence:
        """If painting is slower than showing, the screen is black between blocks, never in one."""
        sequence = self._prepare(section)
        while not self._in_time(sequence):
            self._idle()
        return sequence.result()

    def _show_block(
        self, block: Block, sequence: FrameSequence, stopping: Callable[[], bool]
    ) -> Shown:
        """If told to stop, close the block early, so that what it has shown is not lost."""
        marker, flips_s = block.marker_frames * block.hold, self._marker_flips_s
        flips_s = flips_s if len(flips_s) == marker else []  # one of another hold will not serve
        flips_s += self._play(sequence.part(len(flips_s), -marker), stopping)
        if stopping():
            block = block.cut_short(-(-len(flips_s) // block.hold))
        flips_s += self._play(sequence.part(len(flips_s), len(block.frames) * block.hold - marker))
        flips_s += self._play(sequence.part(-marker))
        self._marker_flips_s = flips_s[-marker:]
        return Shown(block, np.array(flips_s))

    def _hear_reports(self) -> None:
        while self._unreported:
            section, ended_s = self._unreported[0]
            overdue_s = self._flipped_s - ended_s - self._playback.reach_s(section)
            if overdue_s < self._delay_s:
                return
            report = self._links.reader.wait_for(self._links.reports)
            if report is None:
                raise RecorderEndedError
            if isinstance(report, Quiet):
                if self._links.virtual:  # its samples come in larger lots than was allowed for
                    self._delay_s = _LONGER_DELAY * overdue_s
                return
            self._unreported.popleft()
            self._playback = report.playback
            self._planner.hear(report)

    def _prepare(self, section: LeadIn | Block) -> Future[FrameSequence]:
        return self._links.prepare(np.repeat(section.frames, section.hold, axis=0), self._playback)

    def _in_time(self, sequence: Future[FrameSequence]) -> bool:
        spare_s = _SPARE_SHARE * self._player.projector.period_s
        return bool(wait([sequence], None if self._links.virtual else spare_s).done)

    def _idle(self) -> None:
        self._marker_flips_s = []
        self._play(FrameSequence(self._black, self._playback.hold_s))

    def _play(self, sequence: FrameSequence, stop: Callable[[], bool] = bool) -> list[float]:
        def after_flip() -> bool:
            self._links.reader.check()
            if self._links.ended.is_set():
                raise RecorderEndedError
            return stop()

        return self._player.play(sequence, after_flip)
