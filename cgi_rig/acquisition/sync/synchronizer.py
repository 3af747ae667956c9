"""The stages of the synchronizer, put in a row."""

from collections import deque
from collections.abc import Iterator

from cgi_drivers import Chunk
from cgi_rig.acquisition.schedule import CLOSING, OPENING, WHITE, Block, Shown
from cgi_rig.acquisition.sync.baseline import Baseline
from cgi_rig.acquisition.sync.follower import Follower
from cgi_rig.acquisition.sync.judge import Judge, Measured
from cgi_rig.acquisition.sync.lock import MAX_LAG_S, find_lock
from cgi_rig.acquisition.sync.report import Report
from cgi_rig.acquisition.sync.trace import Trace
from cgi_rig.patterns.source import Array
from cgi_rig.store.records import StoredBlock

PREAMBLE_REACH_S = MAX_LAG_S + 0.1


class Synchronizer:
    """Give it chunks and passages in any interleaving: its reports depend only on what they hold.

    It never waits, and reads no clock.
    """

    def __init__(self, rate_hz: float, range_v: float, judge: Judge) -> None:
        self._trace = Trace(rate_hz, range_v)
        self._judge = judge
        self._waiting: deque[Shown] = deque()
        self._follower: Follower | None = None
        self._baseline: Baseline | None = None
        self._gamma = 1.0

    def add(self, event: Chunk | Shown) -> Iterator[Report]:
        """Report on every passage whose light has now all arrived."""
        if isinstance(event, Chunk):
            self._trace.add(event)
        else:
            self._waiting.append(event)
        while self._waiting and self._arrived(self._waiting[0]):
            shown = self._waiting.popleft()
            flips_s = shown.flips_s - self._trace.host_lead_s(shown.flips_s[-1])
            if isinstance(shown.passage, Block):
                yield self._check(shown.passage, flips_s)
            else:
                yield self._lock(shown.passage.frames, flips_s)
            self._trace.forget_before(shown.flips_s[CLOSING][0])

    def finish(self) -> list[StoredBlock]:
        """The blocks that were still held back."""
        return self._judge.settle(final=True)

    def _arrived(self, shown: Shown) -> bool:
        locked = self._follower if isinstance(shown.passage, Block) else None
        return self._trace.reaches(
            shown.flips_s[-1], locked.reach_s if locked else PREAMBLE_REACH_S
        )

    def _lock(self, frames: Array, flips_s: Array) -> Report:
        trace = self._trace
        lock = find_lock(trace, frames, flips_s)
        if self._baseline is None:
            self._baseline = Baseline(trace.step_v, lock.grid.period_s * trace.rate_hz)
            self._gamma = lock.gamma
        self._baseline.restart(lock.levels.times_s, lock.levels.mended, lock.frames == WHITE)
        self._follower = Follower(trace, lock)
        if lock.slipped:
            self._judge.saw_slip()
        return Report(
            self._follower.reach_s,
            len(frames),
            lock.late_flips,
            lock.slipped,
            self._judge.slipping,
            self._gamma,
        )

    def _check(self, block: Block, flips_s: Array) -> Report:
        follower, baseline = self._follower, self._baseline
        if follower is None or baseline is None:
            raise ValueError("A preamble must come before the first block.")
        located = follower.locate(block.frames, flips_s, baseline.contrast_v)
        levels = located.levels
        for marker, found in ((OPENING, located.opened), (CLOSING, located.closed)):
            if found:
                clean = ~(levels.spiked | levels.clipped)[marker]
                white = (block.frames == WHITE)[marker]
                baseline.add(
                    levels.times_s[marker][clean], levels.volts[marker][clean], white[clean]
                )
        buckets, _ = baseline.buckets(levels.times_s, levels.volts)
        mended, noise = baseline.buckets(levels.times_s, levels.mended)

        recheck = self._judge.hear(
            Measured(
                block, located, buckets, mended, noise, baseline.white_bucket, baseline.jumped()
            )
        )
        settled = self._judge.settle()
        return Report(
            follower.reach_s,
            len(block.frames[OPENING.stop :]),
            located.late_flips,
            located.slipped,
            self._judge.slipping,
            self._gamma,
            lost=not (located.opened or located.closed),
            settled=tuple(settled),
            again=tuple(int(p) for record in settled for p in record.patterns[~record.valid]),
            recheck=tuple(recheck),
        )
