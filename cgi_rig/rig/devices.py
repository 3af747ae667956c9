"""Opening the devices that a rig names. Nothing else knows whether they are simulated."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cgi_drivers import Detector, Projector
from cgi_drivers.placement import Box
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.rig.file import Rig

if TYPE_CHECKING:
    from cgi_drivers.simulated.optics import OnLight


@dataclass(frozen=True)
class Devices:
    """`truth` is the scene on the pattern grid, where that is known. It is only ever stored.

    On `virtual` devices time stands still between frames, so the run may wait for anything.
    """

    projector: Projector
    detector: Detector
    truth: Array | None = None
    virtual: bool = False
    screen_origin: tuple[int, int] | None = None


@contextmanager
def open_devices(rig: Rig, shape: Shape, on_light: OnLight | None = None) -> Iterator[Devices]:
    """Each driver's library is imported only if the rig uses it."""
    if rig.projector.kind == "simulated":
        yield _simulate(rig, shape, on_light)
        return
    from cgi_drivers.pyglet_projector import open_pyglet

    # The projector first: it is slow to open, and a card samples from the moment it is opened.
    with (
        open_pyglet(rig.projector, shape, patch=rig.sync.mode == "patch") as projector,
        _open_detector(rig) as detector,
    ):
        yield Devices(projector, detector, screen_origin=projector_origin(rig))


def field_of(rig: Rig) -> Box:
    """The part of the screen that may be drawn on."""
    if rig.projector.region:
        return Box(*rig.projector.region)
    if rig.projector.kind == "simulated":
        return Box(0, 0, *rig.simulator.screen_px)
    from cgi_drivers.screens import choose_screen

    screen = choose_screen(rig.projector.screen)
    return Box(0, 0, screen.width, screen.height)


def projector_origin(rig: Rig) -> tuple[int, int] | None:
    """The corner of the projector's screen on the desktop, if it has one."""
    if rig.projector.kind == "simulated":
        return None
    from cgi_drivers.screens import choose_screen

    screen = choose_screen(rig.projector.screen)
    return screen.x, screen.y


def _open_detector(rig: Rig) -> AbstractContextManager[Detector]:
    if rig.detector.kind == "visa":
        from cgi_drivers.visa import open_visa

        return open_visa(rig.detector)
    from cgi_drivers.nidaq import open_nidaq

    mode = rig.sync.mode
    return open_nidaq(rig.detector, sync=mode != "markers", triggered=mode == "trigger")


def _simulate(rig: Rig, shape: Shape, on_light: OnLight | None) -> Devices:
    from cgi_drivers.simulated.clock import VirtualClock, WallClock
    from cgi_drivers.simulated.devices import SimulatedDetector, SimulatedProjector
    from cgi_drivers.simulated.engines import PlaneEngine, VideoEngine
    from cgi_drivers.simulated.optics import Optics
    from cgi_drivers.simulated.scenes import frame_box

    bench, triggered = rig.simulator, rig.sync.mode == "trigger"
    engine = PlaneEngine(bench) if triggered else VideoEngine(bench)
    channels = rig.detector.card_channels(sync=rig.sync.mode != "markers")
    optics = Optics(
        bench, engine, shape, frame_box(shape, rig.projector, bench), channels, on_light
    )
    clock = WallClock() if bench.realtime else VirtualClock()
    projector = SimulatedProjector(rig.projector, bench, optics, clock)
    detector = SimulatedDetector(rig.detector, bench, optics, clock, triggered=triggered)
    return Devices(projector, detector, projector.seen_scene(), virtual=not bench.realtime)
