"""Choosing how a run is scheduled and how its frames are found, from what the devices can do."""

import logging
from dataclasses import dataclass

from cgi_drivers import Projector, Stream
from cgi_drivers.planes import parse_order
from cgi_rig.acquisition.planner import Layout
from cgi_rig.acquisition.rig import Rig
from cgi_rig.acquisition.schedule import Block, PlaneBlock, Preamble
from cgi_rig.acquisition.sync.held import HeldLocator
from cgi_rig.acquisition.sync.locator import Locator
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.acquisition.sync.patch import PatchLocator
from cgi_rig.acquisition.sync.planes import PlaneLocator
from cgi_rig.acquisition.sync.trace import MeterTrace, Trace
from cgi_rig.errors import BenchError, InputError

_log = logging.getLogger(__name__)
_HELD_BLOCK_FRAMES = 32


@dataclass(frozen=True)
class Mode:
    name: str
    layout: Layout
    locator: Locator


def choose_mode(rig: Rig, projector: Projector, stream: Stream, *, binary: bool) -> Mode:
    name, period_s = rig.sync.mode, projector.period_s
    if name == "trigger" and not binary:
        raise InputError(
            'Bit planes can only be on or off: dither these grey patterns, or use mode = "markers".'
        )
    if not projector.vsync and name != "markers":
        raise BenchError(
            f"The {name} mode needs vsync, and this screen's flips do not wait for its refresh: "
            'turn vsync on in the graphics driver, or use mode = "markers".'
        )
    if not (projector.vsync and stream.rate_hz):
        trace = Trace(stream) if stream.rate_hz else MeterTrace(stream)
        held = HeldLocator(trace, period_s, rig.sync.integration_ms / 1000)
        why = "This screen has no vsync" if stream.rate_hz else "A meter is slower than the frames"
        _log.warning(
            "%s, so each pattern is held by the clock, for about %.1f s.", why, held.hold_s
        )
        return Mode(
            "held",
            Layout(Preamble.for_holding(greys=not binary), Block, longest=_HELD_BLOCK_FRAMES),
            held,
        )

    if name == "trigger":
        planes = PlaneLocator(Trace(stream), period_s, parse_order(rig.projector.plane_order))
        return Mode(name, Layout(Preamble.for_planes(), PlaneBlock, counted=True), planes)
    preamble, markers = Preamble.for_markers(greys=not binary), MarkerLocator(Trace(stream))
    if name == "patch":
        return Mode(name, Layout(preamble, Block, counted=True), PatchLocator(markers))
    return Mode(name, Layout(preamble, Block), markers)
