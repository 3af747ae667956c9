"""Finding the screens. pyglet is imported here and no sooner, since it fails without a display."""

import platform
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cgi_drivers.protocols import Box, DeviceError

if TYPE_CHECKING:
    from pyglet.display.base import Screen

SYSTEM = platform.system()


def list_screens() -> list[Screen]:
    import pyglet

    pyglet.options["debug_gl"] = False  # it checks for errors after every call
    pyglet.options["shadow_window"] = False
    # With "real", a fullscreen window covers a quarter of a Retina screen.
    pyglet.options["dpi_scaling"] = "platform" if SYSTEM == "Darwin" else "real"
    try:
        return list(pyglet.display.get_display().get_screens())
    except Exception as error:  # each platform has its own
        raise DeviceError(
            f"There is no display to draw on ({error}): run this on the computer that the "
            "projector is plugged into, from its own desktop and not over a remote login."
        ) from error


def in_pixels(screen: Screen) -> Box:
    """All of a screen. macOS gives its size in points, which on a Retina one are two pixels."""
    scale = screen.get_scale() if SYSTEM == "Darwin" else 1
    return Box(0, 0, round(screen.width * scale), round(screen.height * scale))


def describe(screen: Screen) -> str:
    size, rate_hz = in_pixels(screen), refresh_hz(screen)
    rate = f", {rate_hz:.4g} Hz" if rate_hz else ""
    return f"{size.width}×{size.height} at ({screen.x}, {screen.y}){rate}"


def likely_projector(screens: Sequence[Screen]) -> int:
    """The last screen. Windows may list its main one anywhere, so there that is passed over."""
    numbers = range(len(screens))
    if SYSTEM == "Windows":
        return max((n for n in numbers if not getattr(screens[n], "is_primary", False)), default=0)
    return numbers[-1]


def choose_screen(number: int | None) -> Screen:
    screens = list_screens()
    if number is not None and number >= len(screens):
        listed = "; ".join(f"{n} is {describe(screen)}" for n, screen in enumerate(screens))
        raise DeviceError(
            f"There is no screen {number} ({listed}): correct `screen` under [projector], or "
            "switch the projector on and extend the desktop to it."
        )
    return screens[likely_projector(screens) if number is None else number]


def refresh_hz(screen: Screen) -> float | None:
    """What the screen says of itself, if anything."""
    rate = getattr(screen.get_mode(), "rate", None)
    return float(rate) if rate and 20 <= rate <= 500 else None
