"""Finding the screens. pyglet is imported here and no sooner, since it fails without a display."""

from typing import TYPE_CHECKING

from cgi_drivers.protocols import DeviceError

if TYPE_CHECKING:
    from pyglet.display.base import Screen


def list_screens() -> list[Screen]:
    import pyglet

    pyglet.options["debug_gl"] = False  # it checks for errors after every call
    pyglet.options["shadow_window"] = False
    pyglet.options["dpi_scaling"] = "real"
    try:
        return list(pyglet.display.get_display().get_screens())
    except Exception as error:  # each platform has its own
        raise DeviceError(
            f"There is no display to draw on ({error}): run this on the computer that the "
            "projector is plugged into, from its own desktop and not over a remote login."
        ) from error


def describe(screen: Screen) -> str:
    return f"{screen.width}×{screen.height} at ({screen.x}, {screen.y})"


def choose_screen(number: int | None) -> Screen:
    """By default the last one, as a projector is usually the second screen."""
    screens = list_screens()
    if number is not None and number >= len(screens):
        listed = "; ".join(f"{n} is {describe(screen)}" for n, screen in enumerate(screens))
        raise DeviceError(
            f"There is no screen {number} ({listed}): correct `screen` under [projector], or "
            "switch the projector on and extend the desktop to it."
        )
    return screens[-1 if number is None else number]


def refresh_hz(screen: Screen) -> float | None:
    """What the screen says of itself, if anything."""
    rate = getattr(screen.get_mode(), "rate", None)
    return float(rate) if rate and 20 <= rate <= 500 else None
