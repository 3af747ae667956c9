"""Opening the devices that a rig names. Nothing else knows whether they are simulated."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cgi_drivers import Box, Detector, Projector
from cgi_drivers.settings import (
    TIMEOUT_S,
    CardSettings,
    NidaqSettings,
    PygletSettings,
    ScreenSettings,
    VisaSettings,
)
from cgi_rig import plugins
from cgi_rig.arguments import image_shape
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.rig.file import Rig
from cgi_rig.rig.mode import Mode
from cgi_rig.rig.own import FIELD, Own, OwnProjector, opened, own_detector
from cgi_rig.rig.tables import SIMULATED, OwnSettings

if TYPE_CHECKING:
    from cgi_drivers.simulated.optics import OnLight

_FIELD_SIDE = 128  # frames that measure a bench need no finer grid than about this


@dataclass(frozen=True)
class Devices:
    """Open for frames of `shape`. The detector has failed if it gives nothing for `timeout_s`.

    On `virtual` devices time stands still between frames, so the run may wait for anything.
    `truth` is the scene on the pattern grid, where that is known. It is only ever stored.
    """

    projector: Projector
    detector: Detector
    shape: Shape
    detector_name: str
    timeout_s: float
    virtual: bool = False
    truth: Array | None = None
    screen_origin: tuple[int, int] | None = None


@contextmanager
def open_devices(
    rig: Rig, shape: Shape | None, on_light: OnLight | None = None
) -> Iterator[Devices]:
    """Without a `shape`, for coarse frames that cover all of the field.

    Each driver's library is imported only if the rig uses it.
    """
    if rig.projector.kind == SIMULATED:
        yield _simulate(rig, shape or _field_shape(rig), on_light)
        return
    with ExitStack() as stack:
        # The projector first: it is slow to open, and a card samples from the moment it is opened.
        mode, own, virtual = rig.sync.mode, None, False
        projector: Projector
        if isinstance(rig.projector, PygletSettings):
            from cgi_drivers.pyglet_projector import open_pyglet

            shape, patch = shape or _field_shape(rig), mode is Mode.PATCH
            projector = stack.enter_context(open_pyglet(rig.projector, shape, patch=patch))
        else:
            own = _open_own(stack, rig, "projector")
            shape = shape or image_shape(own.get("shape", _field_shape(rig)))
            virtual = bool(own.get("virtual") or (rig.open_devices and rig.open_devices.virtual))
            projector = OwnProjector(own, shape, mode, virtual=virtual)
            stack.callback(projector.go_dark)

        detector: Detector
        if isinstance(rig.detector, OwnSettings):
            own = (
                own.as_kind("detector")
                if own and _is_one_device(rig)
                else _open_own(stack, rig, "detector")
            )
            detector = own_detector(own, mode, virtual=virtual)
            timeout_s = own.number("timeout_s") or TIMEOUT_S
        else:
            detector = stack.enter_context(_open_detector(rig.detector, mode))
            timeout_s = rig.detector.timeout_s
        origin = projector_origin(rig)
        yield Devices(
            projector, detector, shape, rig.detector.kind, timeout_s, virtual, screen_origin=origin
        )


def projector_origin(rig: Rig) -> tuple[int, int] | None:
    """The corner of the projector's screen on the desktop, if it has one."""
    if not isinstance(rig.projector, PygletSettings):
        return None
    from cgi_drivers.screens import choose_screen

    screen = choose_screen(rig.projector.screen)
    return screen.x, screen.y


def _field_shape(rig: Rig) -> Shape:
    projector = rig.projector
    if isinstance(projector, OwnSettings):
        field = FIELD
    elif projector.region:
        field = Box(*projector.region)
    elif isinstance(projector, PygletSettings):
        from cgi_drivers.screens import choose_screen, in_pixels

        field = in_pixels(choose_screen(projector.screen))
    else:
        field = Box(0, 0, *rig.simulator.screen_px)
    height = field.height // (1 if isinstance(projector, OwnSettings) else projector.pixel_aspect)
    scale = max(1, min(height, field.width) // _FIELD_SIDE)
    return height // scale, field.width // scale


def _is_one_device(rig: Rig) -> bool:
    """A class that both tables name is opened once, with the keys of both."""
    return not rig.open_devices and rig.projector.kind == rig.detector.kind


def _open_own(stack: ExitStack, rig: Rig, kind: plugins.Kind) -> Own:
    settings = getattr(rig, kind)
    if rig.open_devices:
        return Own(kind, settings.kind, getattr(rig.open_devices, kind))
    tables = (rig.projector, rig.detector) if _is_one_device(rig) else (settings,)
    options = {k: v for t in tables if isinstance(t, OwnSettings) for k, v in t.options.items()}
    plugins.look_in(rig.folder)
    return Own(kind, settings.kind, stack.enter_context(opened(kind, settings.kind, options)))


def _open_detector(
    settings: CardSettings | VisaSettings, mode: Mode
) -> AbstractContextManager[Detector]:
    if isinstance(settings, VisaSettings):
        from cgi_drivers.visa import open_visa

        return open_visa(settings)
    from cgi_drivers.nidaq import open_nidaq

    assert isinstance(settings, NidaqSettings)
    return open_nidaq(settings, sync=mode.has_sync_channel, triggered=mode.shows_planes)


def _simulate(rig: Rig, shape: Shape, on_light: OnLight | None) -> Devices:
    from cgi_drivers.simulated.clock import VirtualClock, WallClock
    from cgi_drivers.simulated.devices import SimulatedDetector, SimulatedProjector
    from cgi_drivers.simulated.engines import engine_for
    from cgi_drivers.simulated.optics import Optics
    from cgi_drivers.simulated.scenes import frame_box

    screen, card, bench, mode = rig.projector, rig.detector, rig.simulator, rig.sync.mode
    assert isinstance(screen, ScreenSettings)
    assert isinstance(card, CardSettings)
    engine = engine_for(bench, planes=mode.shows_planes)
    channels = card.channels(sync=mode.has_sync_channel)
    optics = Optics(bench, engine, shape, frame_box(shape, screen, bench), channels, on_light)
    clock = WallClock() if bench.realtime else VirtualClock()
    projector = SimulatedProjector(screen, bench, optics, clock)
    detector = SimulatedDetector(card, bench, optics, clock, triggered=mode.shows_planes)
    virtual, truth = not bench.realtime, projector.seen_scene()
    return Devices(projector, detector, shape, card.kind, card.timeout_s, virtual, truth)
