"""Choosing how a run is scheduled and how its frames are found, from what the devices can do."""

import logging
from dataclasses import dataclass

from msgspec.structs import replace

from cgi_calibration.diagnosis import Vitals
from cgi_calibration.estimate import Estimate
from cgi_drivers import CardStream, Stream
from cgi_drivers.planes import parse_order
from cgi_rig.acquisition.plan.planner import Layout
from cgi_rig.acquisition.schedule import Block, LeadIn, PlaneBlock
from cgi_rig.acquisition.sync.guards import Guards
from cgi_rig.acquisition.sync.held import HeldLocator
from cgi_rig.acquisition.sync.locator import Locator
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.acquisition.sync.patch import PatchLocator
from cgi_rig.acquisition.sync.planes import PlaneLocator
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.acquisition.sync.trace import CardTrace, MeterTrace
from cgi_rig.acquisition.sync.watch import Watch
from cgi_rig.errors import BenchError, InputError
from cgi_rig.patterns import Patterns
from cgi_rig.rig.file import Rig
from cgi_rig.rig.mode import Mode
from cgi_rig.store.header import Segment

_log = logging.getLogger(__name__)
_HELD_BLOCK_FRAMES = 32


@dataclass(frozen=True)
class Setup:
    mode: Mode
    layout: Layout
    synchronizer: Synchronizer


def declared_vitals(rig: Rig, stream: Stream, period_s: float, *, vsync: bool) -> Vitals:
    """What is known of a bench before any light. A meter has no slot to keep to."""
    by_slot = vsync and isinstance(stream, CardStream)
    return Vitals(
        Estimate(0.0, 0.0),
        stream.unit,
        limit=stream.limit,
        gain_db=rig.gain_db,
        vsync=vsync,
        slot_s=period_s / rig.sync.mode.slots_a_frame if by_slot else None,
        settling_s=Estimate(stream.settling_s, 0.0),
    )


def set_up(rig: Rig, segment: Segment, patterns: Patterns, white_bucket: float | None) -> Setup:
    """`white_bucket` is the scale of an earlier segment's buckets."""
    binary = patterns.source.binary
    mode, layout, locator = _choose(rig, segment, binary)
    guards = Guards(
        paired=patterns.paired,
        counted=mode is not Mode.MARKERS,
        strict=rig.sync.strict,
        trusting=segment.trusting,
    )
    declared = declared_vitals(rig, locator.trace.stream, segment.period_s, vsync=segment.vsync)
    synchronizer = Synchronizer(
        locator,
        guards,
        Watch(declared, segment.period_s),
        binary=binary,
        period_s=segment.period_s,
        white_bucket=white_bucket,
    )
    return Setup(mode, layout, synchronizer)


def _choose(rig: Rig, segment: Segment, binary: bool) -> tuple[Mode, Layout, Locator]:
    mode, stream, period_s, lag_s = rig.sync.mode, segment.stream, segment.period_s, None
    if calibration := rig.calibration:
        calibration.check_refresh(period_s)
        lag_s = calibration.bound("lag_ms", 3) / 1e3 or None
        settling_s = calibration.bound("settling_us", -2) / 1e6
        stream = replace(stream, settling_s=max(stream.settling_s, settling_s))
    if mode.shows_planes and not binary:
        raise InputError(
            'Bit planes can only be on or off: dither these grey patterns, or use mode = "markers".'
        )
    if mode.has_sync_channel and not segment.vsync:
        raise BenchError(
            f"The {mode} mode needs vsync, and this screen's flips do not wait for its refresh: "
            'turn vsync on, give other screens the same refresh rate, or use mode = "markers".'
        )
    trace = CardTrace(stream) if isinstance(stream, CardStream) else MeterTrace(stream)
    if isinstance(trace, MeterTrace) or not segment.vsync:
        lead_in = LeadIn.for_holding(greys=not binary)
        held = HeldLocator(trace, lead_in, period_s, rig.sync.integration_ms / 1000, lag_s)
        if isinstance(trace, MeterTrace):
            _log.warning(
                "For a meter each pattern is held by the clock, about %.1f s.", held.hold_s
            )
        return Mode.HELD, Layout(Block, longest=_HELD_BLOCK_FRAMES), held
    if mode.shows_planes:
        planes = PlaneLocator(trace, period_s, parse_order(rig.projector.plane_order))
        return mode, Layout(PlaneBlock), planes
    kind = PatchLocator if mode is Mode.PATCH else MarkerLocator
    return mode, Layout(Block), kind(trace, period_s, greys=not binary)
