"""Choosing how a run is scheduled and how its frames are found, from what the devices can do."""

import logging
import math
from dataclasses import dataclass, replace

from cgi_calibration.diagnosis import Vitals
from cgi_calibration.estimate import Estimate
from cgi_drivers import Stream
from cgi_drivers.planes import PLANES, parse_order
from cgi_rig.acquisition.plan.planner import Layout
from cgi_rig.acquisition.plan.schedule import Block, LeadIn, PlaneBlock
from cgi_rig.acquisition.segment import Segment
from cgi_rig.acquisition.sync.held import HeldLocator
from cgi_rig.acquisition.sync.judge import Judge
from cgi_rig.acquisition.sync.locator import Locator
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.acquisition.sync.patch import PatchLocator
from cgi_rig.acquisition.sync.planes import PlaneLocator
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.acquisition.sync.trace import MeterTrace, Trace
from cgi_rig.acquisition.sync.watch import Watch
from cgi_rig.errors import BenchError, InputError
from cgi_rig.patterns import Patterns
from cgi_rig.rig.file import Rig

_log = logging.getLogger(__name__)
_HELD_BLOCK_FRAMES = 32


@dataclass(frozen=True)
class Mode:
    name: str
    layout: Layout
    synchronizer: Synchronizer


def declared_vitals(rig: Rig, stream: Stream, period_s: float, *, vsync: bool) -> Vitals:
    """What is known of a bench before any light. A meter has no knob, and no slot to keep to."""
    card = bool(stream.rate_hz)
    return Vitals(
        Estimate(0.0, 0.0),
        stream.unit,
        limit=stream.limit if card and math.isfinite(stream.limit) else None,
        gain_db=rig.detector.gain_db if card else None,
        vsync=vsync,
        slot_s=period_s / (PLANES if rig.sync.mode == "trigger" else 1) if card and vsync else None,
        settling_s=Estimate(stream.settling_s, 0.0),
    )


def choose_mode(rig: Rig, segment: Segment, patterns: Patterns, white_bucket: float | None) -> Mode:
    """`white_bucket` is the scale of an earlier segment's buckets."""
    binary = patterns.source.binary
    name, layout, locator = _choose(rig, segment, binary)
    judge = Judge(
        binary=binary, allowance=segment.allowance, strict=rig.sync.strict, counted=layout.counted
    )
    declared = declared_vitals(rig, locator.trace.stream, segment.period_s, vsync=segment.vsync)
    return Mode(
        name, layout, Synchronizer(locator, judge, Watch(declared, segment.period_s), white_bucket)
    )


def _choose(rig: Rig, segment: Segment, binary: bool) -> tuple[str, Layout, Locator]:
    name, stream, period_s, lag_s = rig.sync.mode, segment.stream, segment.period_s, None
    if calibration := rig.calibration:
        calibration.check_refresh(period_s)
        lag_s = calibration.bound("lag_ms", 3) / 1e3 or None
        settling_s = calibration.bound("settling_us", -2) / 1e6
        stream = replace(stream, settling_s=max(stream.settling_s, settling_s))
    if name == "trigger" and not binary:
        raise InputError(
            'Bit planes can only be on or off: dither these grey patterns, or use mode = "markers".'
        )
    if not segment.vsync and name != "markers":
        raise BenchError(
            f"The {name} mode needs vsync, and this screen's flips do not wait for its refresh: "
            'turn vsync on in the graphics driver, or use mode = "markers".'
        )
    if not (segment.vsync and stream.rate_hz):
        trace = Trace(stream) if stream.rate_hz else MeterTrace(stream)
        held = HeldLocator(trace, period_s, rig.sync.integration_ms / 1000, lag_s)
        if not stream.rate_hz:
            _log.warning(
                "For a meter each pattern is held by the clock, about %.1f s.", held.hold_s
            )
        return (
            "held",
            Layout(LeadIn.for_holding(greys=not binary), Block, longest=_HELD_BLOCK_FRAMES),
            held,
        )

    if name == "trigger":
        planes = PlaneLocator(Trace(stream), period_s, parse_order(rig.projector.plane_order))
        return (name, Layout(LeadIn.for_planes(), PlaneBlock, counted=True), planes)
    lead_in, markers = LeadIn.for_markers(greys=not binary), MarkerLocator(Trace(stream))
    if name == "patch":
        return (name, Layout(lead_in, Block, counted=True), PatchLocator(markers))
    return (name, Layout(lead_in, Block), markers)
