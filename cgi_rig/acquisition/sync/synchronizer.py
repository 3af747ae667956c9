"""The stages of the synchronizer, put in a row: locate, turn into buckets, judge."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cgi_drivers import Chunk
from cgi_rig.acquisition.report import Playback, Report
from cgi_rig.acquisition.schedule import MARKER, WHITE, Block, LeadIn, Shown
from cgi_rig.acquisition.sync.baseline import Baseline
from cgi_rig.acquisition.sync.judge import Judge, Measured
from cgi_rig.acquisition.sync.locator import Locator
from cgi_rig.acquisition.sync.reference import Reference
from cgi_rig.acquisition.sync.watch import Watch
from cgi_rig.patterns.source import Array
from cgi_rig.store.records import StoredBlock


class Synchronizer:
    """Give it chunks and sections in any interleaving: its reports depend only on what they hold.

    It never waits, and reads no clock.
    """

    def __init__(
        self, locator: Locator, judge: Judge, watch: Watch, white_bucket: float | None = None
    ) -> None:
        self._locator, self._trace, self._judge = locator, locator.trace, judge
        self.watch = watch
        self._baseline = Baseline(self._trace.step_v, white_bucket or 0.0)
        self._reference = Reference(self._trace)
        self._waiting: deque[Shown] = deque()
        self._gamma: float | None = None

    @property
    def playback(self) -> Playback:
        return Playback(self._locator.hold_s, self._locator.reach_s, self._gamma or 1.0)

    @property
    def white_bucket(self) -> float:
        return self._baseline.white_bucket

    def add(self, event: Chunk | Shown) -> Iterator[Report]:
        """Report on every section whose light has now all arrived."""
        if isinstance(event, Chunk):
            self._trace.add(event)
        else:
            self._waiting.append(event)
        while self._waiting and self._arrived(self._waiting[0]):
            shown = self._waiting.popleft()
            flips_s = shown.flips_s - self._trace.host_lead_s(shown.flips_s[-1])
            if isinstance(shown.section, Block):
                yield self._check(shown.section, flips_s)
            else:
                yield self._lock(shown.section, flips_s)
            self._trace.forget_before(shown.flips_s[-len(MARKER)])

    def finish(self) -> list[StoredBlock]:
        """The blocks that were still kept waiting."""
        return self._judge.settle(final=True)

    def _arrived(self, shown: Shown) -> bool:
        return self._trace.reaches(shown.flips_s[-1], self.playback.reach_s(shown))

    def _lock(self, lead_in: LeadIn, flips_s: Array) -> Report:
        lock = self._locator.lock(lead_in, flips_s)
        self._gamma = self._gamma or lock.gamma
        self._reference.check(lock)
        levels = self._reference.steady(
            lock.levels, float(np.median(lock.levels.volts[~lock.white]))
        )
        self._baseline.restart(levels, lock.white, self._trace.samples_in(levels.slots.width_s))
        if lock.slipped:
            self._judge.saw_slip()
        self.watch.see_lead_in(lock, levels)
        self.watch.count(len(flips_s), lock.late_flips, self._judge.slips)
        faults, seconds = lock.late_flips + lock.slipped, float(np.ptp(flips_s))
        return Report(self.playback, len(flips_s), seconds, faults, self._judge.slipping)

    def _check(self, block: Block, flips_s: Array) -> Report:
        baseline = self._baseline
        located = self._locator.locate(block, flips_s, baseline.contrast_v * self._reference.lamp)
        levels = self._reference.steady(located.levels, baseline.dark_v)
        jumps = [
            baseline.add(levels.select(at), block.slots[at] == WHITE) for at in located.anchors
        ]
        buckets, _ = baseline.buckets(levels.slots.centres_s, levels.volts)
        mended, noise = baseline.buckets(levels.slots.centres_s, levels.mended)
        located = replace(located, levels=levels)
        recheck = self._judge.hear(
            Measured(block, located, buckets, mended, noise, baseline.white_bucket, any(jumps))
        )
        settled = self._judge.settle()
        for at in located.anchors:
            self.watch.see_markers(levels.select(at), block.slots[at] == WHITE)
        self.watch.count(len(flips_s), located.late_flips, self._judge.slips)
        return Report(
            self.playback,
            len(flips_s) - block.marker_frames,
            float(np.ptp(flips_s)),
            located.late_flips + located.slipped,
            self._judge.slipping,
            lost=located.lost,
            settled=tuple(settled),
            again=tuple(int(p) for record in settled for p in record.patterns[~record.valid]),
            recheck=tuple(recheck),
        )
