"""The stages of the synchronizer, put in a row: locate, match, turn into buckets, judge."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cgi_calibration.estimate import Estimate
from cgi_drivers import Chunk
from cgi_rig.acquisition.report import Playback, Reason, Report
from cgi_rig.acquisition.schedule import (
    BLACK,
    DIM,
    DIMMED,
    MARKER,
    WHITE,
    Again,
    Block,
    Guard,
    LeadIn,
    Shown,
)
from cgi_rig.acquisition.sync import lead_in as probes
from cgi_rig.acquisition.sync.baseline import Baseline
from cgi_rig.acquisition.sync.guards import Guards, reads_as
from cgi_rig.acquisition.sync.judge import Judge, Measured
from cgi_rig.acquisition.sync.locator import Levels, Located, Locator, Lock
from cgi_rig.acquisition.sync.matching import Expectation, Match, match
from cgi_rig.acquisition.sync.reference import Reference
from cgi_rig.acquisition.sync.watch import Watch
from cgi_rig.errors import BenchError
from cgi_rig.patterns.source import Array

_USEFUL_DIMS = 0.4, 0.97
_LIKELY = 0.3  # the risk below which a black or white frame counts as found


class Synchronizer:
    """Give it chunks and sections in any interleaving: its reports depend only on what they hold.

    It never waits, and reads no clock. Sections without flips are taken to follow each other from
    the start of the trace, one refresh of `period_s` after another.
    """

    def __init__(
        self,
        locator: Locator,
        guards: Guards,
        watch: Watch,
        *,
        binary: bool,
        period_s: float,
        white_bucket: float | None = None,
    ) -> None:
        self._locator, self._trace, self._guards, self.watch = locator, locator.trace, guards, watch
        self._judge, self._period_s = Judge(guards, binary=binary), period_s
        self._baseline = Baseline(self._trace.step_v, white_bucket or 0.0)
        self._reference = Reference(self._trace)
        self._waiting: deque[Shown] = deque()
        self._last: Shown | None = None
        self._lock: Lock | None = None
        self._least_hold, self._bend = 1, 0.0
        self._gamma: float | None = None

    @property
    def playback(self) -> Playback:
        return Playback(self._locator.hold_s, self._locator.reach_s, self._gamma or 1.0)

    @property
    def lead_in(self) -> LeadIn:
        return self._locator.lead_in

    @property
    def white_bucket(self) -> float:
        return self._baseline.white_bucket

    def add(self, event: Chunk | Shown) -> Iterator[Report]:
        """Report on every section whose light has now all arrived."""
        if isinstance(event, Chunk):
            self._trace.add(event)
        else:
            self._waiting.append(event)
        while self._waiting and self._trace.start_s is not None:
            section, host_s = self._waiting[0].section, self._flips_s(self._waiting[0])
            if not self._trace.reaches(host_s[-1], self.playback.reach_s(section)):
                return
            self._waiting.popleft()
            lead_s = self._trace.host_lead_s(host_s[-1])
            self.watch.see_clocks(host_s[-1], lead_s)
            self._last, flips_s = Shown(section, host_s), host_s - lead_s
            if isinstance(section, Block):
                yield self._check(section, flips_s)
            else:
                yield self._learn(section, flips_s)
            marker_s = host_s[-len(MARKER) * section.hold :][0]
            self._trace.forget_before(marker_s + min(self._locator.reach_s, 0))

    def _flips_s(self, shown: Shown) -> Array:
        if shown.flips_s is not None:
            return shown.flips_s
        section, last, first_s = shown.section, self._last, self._trace.start_s or 0.0
        if last and last.flips_s is not None:
            shared = isinstance(section, Block) and isinstance(last.section, Block)
            first_s = last.flips_s[-1] + self._period_s * (1 - shared * len(MARKER) * section.hold)
        return np.asarray(first_s + self._period_s * np.arange(len(section.frames) * section.hold))

    def _learn(self, lead_in: LeadIn, flips_s: Array) -> Report:
        baseline, satisfied = self._baseline, False
        if lock := self._locator.lock(lead_in, flips_s):
            self._reference.check(lock)
            dark_v = float(np.median(lock.levels.volts[lock.shown == BLACK]))
            levels = self._reference.steady(lock.levels, dark_v)
            baseline.restart(levels, lock, self._trace.samples_in(levels.slots.width_s))
            self._lock, self._least_hold, satisfied = lock, lead_in.hold, self._locator.satisfied
            shares = baseline.shares(levels).values
            half_sum = probes.measure_half_sum(
                shares, lock.shown, baseline.near_noise(np.ones(1))[0]
            )
            self._bend = max(abs(half_sum.value) - 2 * half_sum.uncertainty, 0) if half_sum else 0
            self.watch.see_lead_in(lock, levels, half_sum)
            self._guards.hear(len(flips_s), lock.late_flips, lock.slipped)
        if lock and satisfied:
            self._gamma = self._gamma or probes.measure_gamma(shares, lock.shown)
            self.watch.count(len(flips_s), lock.late_flips, lock.slipped)
        report = self._report(flips_s, len(flips_s), None if satisfied else self.lead_in)
        planes = lead_in.frames.shape[1] > 1  # whose blocks are lost whole to any fault
        return replace(report, faults=lock.late_flips + lock.slipped) if lock and planes else report

    def _check(self, block: Block, flips_s: Array) -> Report:
        if not self._lock:
            raise BenchError("The frames could not be found in the light of the run's lead-in.")
        baseline, guards = self._baseline, self._guards
        located = self._locator.locate(block, flips_s, baseline.contrast_v * self._reference.lamp)
        levels = self._reference.steady(located.levels, baseline.dark_v)
        expected = self._expectation(block.hold, located.crosstalk)
        found = Match(np.arange(len(block.slots)), np.zeros(len(block.slots)), located.slips)
        if located.timeline:
            found = match(block, levels, located.timeline, expected)
        refreshes = len(flips_s) - block.marker_frames * block.hold
        guards.hear(refreshes, located.late_flips, found.slips)
        self.watch.count(refreshes, located.late_flips, found.slips)

        measured = self._measure(block, levels.select(found.rows), found.risks, located)
        undimmed = measured.undimmed(self._dim, expected.crosstalk)
        record = self._judge.readings(undimmed, baseline.white_bucket)
        shares = undimmed.shares.values[block.places]
        if not located.reason:
            guards.see(shares[~measured.levels.spoilt[block.places]])
        # Dimming may be enough for a pattern that had none.
        dimming_next = block.slots.max() < DIMMED and self._guard().dimmed
        to_guard = (Reason.WRONG_SUM, *[Reason.IN_DOUBT] * (not dimming_next)) * guards.need_frames
        again = tuple(
            Again(
                int(pattern), tuple(reads_as(s, expected.dim) for s in seen if reason in to_guard)
            )
            for pattern, reason, seen in zip(record.patterns, record.reasons, shares, strict=True)
            if reason
        )
        report = self._report(flips_s, refreshes, self.lead_in if located.lost else None)
        faults = max(located.late_flips + found.slips, 1) if located.reason else 0
        return replace(report, block=record, faults=faults, again=again)

    def _measure(self, block: Block, levels: Levels, risks: Array, located: Located) -> Measured:
        """The light may have jumped before the block, and then the block is none the worse."""
        baseline, slots = self._baseline, block.slots
        seen = block.references & (risks < _LIKELY) & ~levels.spoilt & (not located.reason)
        places, odd = np.flatnonzero(seen), np.zeros(len(slots), dtype=bool)
        opening, closing = (part[seen[part]] for part in block.reference_ends)
        if baseline.follow(levels.select(opening), slots[opening]).any():
            baseline.go_on_from(levels.select(opening), slots[opening])
        odd[places] = baseline.follow(levels.select(places), slots[places])
        shares = baseline.shares(levels)
        if odd[closing].any():
            baseline.go_on_from(levels.select(closing), slots[closing])
        whites = slots == WHITE
        self.watch.see_block(levels.select(seen & (slots != DIM)), whites[seen & (slots != DIM)])
        self.watch.see_clipping(float(levels.clipped[whites].mean()))
        return Measured(block, levels, shares, risks, seen, odd, located.reason)

    @property
    def _dim(self) -> Estimate | None:
        """Where white is not the sum of its halves, a pattern is not dimmed quite as white is."""
        return dim.widened(self._bend / 4) if (dim := self._baseline.dim) else None

    def _expectation(self, hold: int, mistimed: float = 0.0) -> Expectation:
        assert self._lock
        crosstalk = float(np.hypot(self._lock.crosstalk, mistimed))
        dim, rate = self._baseline.dim, self._guards.slip_rate(hold)
        return Expectation(self._baseline.near_noise, crosstalk, dim.value if dim else 1.0, rate)

    def _guard(self) -> Guard:
        if not self._lock:
            return Guard()
        expected = self._expectation(self._least_hold)
        noise = expected.repeat_spread(np.full(1, 0.5))[0]
        may_dim = _USEFUL_DIMS[0] < expected.dim < _USEFUL_DIMS[1] and self._bend / 4 < 2 * noise
        return self._guards.guard(self._least_hold, expected, may_dim=may_dim)

    def _report(self, flips_s: Array, refreshes: int, lead_in: LeadIn | None) -> Report:
        seconds, slipping = float(np.ptp(flips_s)), self._guards.slipping
        return Report(self.playback, self._guard(), refreshes, seconds, slipping, lead_in)
