"""A short run of half-frames through the synchronizer, which learns the bench as ever."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cgi_calibration.diagnosis import Vitals
from cgi_calibration.stimuli import HALF_FRAMES, Timing, half_frame
from cgi_drivers import CardStream, Chunk
from cgi_drivers.protocols import CHUNK_S
from cgi_drivers.sequence import FrameSequence
from cgi_rig.acquisition.modes import declared_vitals
from cgi_rig.acquisition.plan.painter import Painter
from cgi_rig.acquisition.report import Report
from cgi_rig.acquisition.schedule import BLACK, Block, Guard, LeadIn, Shown
from cgi_rig.acquisition.sync.guards import Guards
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.acquisition.sync.trace import CardTrace
from cgi_rig.acquisition.sync.watch import Watch
from cgi_rig.bench.observer import Observer
from cgi_rig.errors import BenchError
from cgi_rig.patterns import as_patterns
from cgi_rig.rig.file import Rig

_BLOCK_REFRESHES = 96
_FADED = 7.0  # time constants


class Rehearsal:
    """`vitals` are None on a bench whose frames it cannot follow, or that has another mode."""

    def __init__(self, rig: Rig, observer: Observer) -> None:
        self._observer, timing, stream = observer, observer.timing, observer.devices.detector.stream
        halves = [half_frame(observer.devices.shape, k) > 0 for k in range(HALF_FRAMES)]
        self._painter = Painter(as_patterns(np.array(halves)).for_projector(), ())
        self._synchronizer: Synchronizer | None = None
        self._hold = 1
        if timing.vsync and isinstance(stream, CardStream) and not rig.sync.mode.shows_planes:
            self._synchronizer = Synchronizer(
                MarkerLocator(CardTrace(stream), timing.period_s, greys=False),
                Guards(paired=False, counted=False, strict=True, trusting=False),
                Watch(declared_vitals(rig, stream, timing.period_s, vsync=True), timing.period_s),
                binary=True,
                period_s=timing.period_s,
            )
            self._follow(self._synchronizer.lead_in)

    @property
    def vitals(self) -> Vitals | None:
        return self._synchronizer.watch.vitals if self._synchronizer else None

    @property
    def timing(self) -> Timing:
        """With the time that this bench takes to come to rest after a change."""
        timing = self._observer.timing
        if not self.vitals:
            return timing
        traits = self.vitals.traits
        settling_s = (
            (traits.hold - 1) * timing.period_s if traits.scans else _FADED * traits.fading_s
        )
        return replace(timing, settling_s=settling_s)

    def go_on_until(self, seconds: float, on_progress: Callable[[], None]) -> None:
        """Show blocks, at least one, until the observer has been showing for so long."""
        while self._synchronizer:
            halves = np.arange(max(_BLOCK_REFRESHES // (2 * self._hold), HALF_FRAMES)) % HALF_FRAMES
            before_s = self._observer.seconds
            self._follow(Block.of(halves.tolist(), [], False, Guard(self._hold, stride=1)))
            on_progress()
            if 2 * self._observer.seconds - before_s > seconds:
                return

    def _follow(self, section: LeadIn | Block | None) -> None:
        """Show a section, and any lead-ins that it calls for."""
        try:
            while section:
                self._hold, section = section.hold, self._report_on(section).lead_in
        except BenchError:  # the survey finds the cause
            self._synchronizer = None

    def _report_on(self, section: LeadIn | Block) -> Report:
        observer, synchronizer = self._observer, self._synchronizer
        assert synchronizer
        frames = [self._painter.paint(slots, 1.0) for slots in section.frames]
        flips_s = observer.play(
            FrameSequence(tuple(f for f in frames for _ in range(section.hold)))
        )
        reports = list(synchronizer.add(Shown(section, np.array(flips_s))))
        while not reports:
            if isinstance(chunk := observer.reader.wait_for(observer.chunks), Chunk):
                reports += synchronizer.add(chunk)
            else:
                observer.hold(self._painter.paint(np.array([BLACK]), 1.0), CHUNK_S)
        return reports[0]
