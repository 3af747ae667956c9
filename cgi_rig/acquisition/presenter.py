"""The drawing side of a run: it shows passages and does nothing else."""

import queue
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cgi_drivers import Frame, Projector
from cgi_rig.acquisition.planner import Planner
from cgi_rig.acquisition.schedule import BLACK, CLOSING, Block, Preamble, Shown
from cgi_rig.acquisition.sync import Report
from cgi_rig.acquisition.sync.synchronizer import PREAMBLE_REACH_S
from cgi_rig.patterns import Patterns

# A report is used once it is this long overdue, never sooner, so that a seed fixes a simulated run.
_REPORT_DELAY_S = 0.15


class RecorderEndedError(Exception):
    """No more reports will come. The recorder knows why."""


class Presenter:
    def __init__(
        self,
        projector: Projector,
        patterns: Patterns,
        publish: Callable[[Shown], None],
        reports: queue.Queue[Report | None],
        stop: threading.Event,
    ) -> None:
        self._projector, self._patterns = projector, patterns
        self._publish, self._reports, self._stop = publish, reports, stop
        self._planner = Planner(
            len(patterns), paired=patterns.paired, binary=patterns.source.binary
        )
        self._unreported: deque[Shown] = deque()
        self._now_s = 0.0
        self._reach_s = 0.0
        self._gamma = 1.0

    def run(self) -> None:
        """Show patterns until each has a valid reading, or until told to stop."""
        marker_flips_s: list[float] = []
        while True:
            self._hear_reports()
            locking = any(isinstance(shown.passage, Preamble) for shown in self._unreported)
            if self._stop.is_set():
                self._planner.wind_up()
            passage = None if locking else self._planner.next_passage()
            if passage is None and not self._unreported:
                return
            if passage is None:
                marker_flips_s = []
                self._show(BLACK)
                continue
            if isinstance(passage, Block):
                shown = self._show_block(passage, marker_flips_s)
                marker_flips_s = list(shown.flips_s[CLOSING])
            else:
                shown = Shown(passage, np.array([self._show(frame) for frame in passage.frames]))
            self._unreported.append(shown)
            self._publish(shown)

    def _show_block(self, block: Block, flips_s: list[float]) -> Shown:
        """If told to stop, close the block early, so that what it has shown is not lost."""

        def show_until(place: int) -> None:
            flips_s.extend(self._show(frame) for frame in block.frames[len(flips_s) : place + 1])

        for row, place in enumerate(block.places[:, -1], 1):
            show_until(place)
            if self._stop.is_set() and row < len(block.patterns) and not block.rechecks:
                block = replace(block, patterns=block.patterns[:row])
                break
        self._hear_reports()
        block = self._planner.with_rechecks(block)
        show_until(len(block.frames))
        return Shown(block, np.array(flips_s))

    def _hear_reports(self) -> None:
        while self._unreported:
            shown = self._unreported[0]
            reach_s = self._reach_s if isinstance(shown.passage, Block) else PREAMBLE_REACH_S
            if self._now_s < shown.flips_s[-1] + reach_s + _REPORT_DELAY_S:
                return
            if (report := self._reports.get()) is None:
                raise RecorderEndedError
            self._unreported.popleft()
            self._reach_s, self._gamma = report.reach_s, report.gamma
            self._planner.hear(report)

    def _show(self, frame: int) -> float:
        self._now_s = self._projector.show(draw(self._patterns, int(frame), self._gamma))
        return self._now_s


def draw(patterns: Patterns, frame: int, gamma: float) -> Frame:
    """The grey levels that make a projector with this gamma give a frame's light."""
    if frame < 0:
        return np.full(patterns.image_shape, -1 - frame, dtype=np.uint8)
    pattern, inverse = divmod(frame, 2)
    light = patterns.source.render(patterns.rows[pattern : pattern + 1])[0]
    if inverse:
        light = 1 - light
    if patterns.source.binary:
        return np.asarray(light * np.uint8(255))
    return np.asarray(np.rint(255 * light ** (1 / gamma)), dtype=np.uint8)
