"""A pyglet window that covers one screen, with what pyglet leaves undone on each system."""

import importlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from cgi_drivers import screens
from cgi_drivers.protocols import DeviceError


@contextmanager
def fullscreen_window(screen: Any) -> Iterator[Any]:
    with ExitStack() as stack:
        if screens.SYSTEM == "Darwin":
            # pyglet captures the display, and lets go only if it has changed the video mode.
            stack.callback(screen.release_display)
        window = stack.enter_context(closing(_open(screen)))
        if screens.SYSTEM == "Darwin":
            _move_onto(window, screen)
        elif screens.SYSTEM == "Windows":
            _keep_on_top(window)
        (width, height), wanted = window.get_framebuffer_size(), screens.in_pixels(screen)
        if (width, height) != (wanted.width, wanted.height):
            raise DeviceError(
                f"The window has {width}×{height} pixels on a screen of {wanted.width}×"
                f"{wanted.height}, so patterns would be rescaled: set that screen's scaling to "
                "100%."
            )
        window.set_mouse_visible(False)
        yield window


def _open(screen: Any) -> Any:
    try:
        pyglet: Any = importlib.import_module("pyglet")  # its types are those of no platform
        config = pyglet.gl.Config(double_buffer=True, red_size=8, green_size=8, blue_size=8)
        # No size: with one, fullscreen would switch the video mode.
        return pyglet.window.Window(fullscreen=True, screen=screen, vsync=True, config=config)
    except Exception as error:  # each platform has its own
        raise DeviceError(
            f"Cannot open an OpenGL window on the projector's screen ({error!r}): install the "
            "graphics card's driver; OpenGL 3.3 is needed."
        ) from error


def _move_onto(window: Any, screen: Any) -> None:
    """pyglet gives Cocoa, whose y runs upwards, the screen's corner with y running downwards."""
    window._nswindow.setFrame_display_(screen.get_nsscreen().frame(), True)
    window.context.update_geometry()


def _keep_on_top(window: Any) -> None:
    """Or else the taskbar and other windows cover the patterns once this loses the focus."""
    user32 = importlib.import_module("pyglet.libs.win32")._user32
    names = importlib.import_module("pyglet.libs.win32.constants")
    in_place = names.SWP_NOMOVE | names.SWP_NOSIZE
    user32.SetWindowPos(window._hwnd, names.HWND_TOPMOST, 0, 0, 0, 0, in_place)
