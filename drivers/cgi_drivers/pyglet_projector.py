"""A projector that is a screen of this computer, drawn on through pyglet. Main thread only."""

import ctypes
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from cgi_drivers import screens
from cgi_drivers.fullscreen import fullscreen_window
from cgi_drivers.placement import place
from cgi_drivers.protocols import Box, Frame
from cgi_drivers.refresh import USUAL_REFRESH_HZ, vsync_period_s
from cgi_drivers.settings import PygletSettings

if TYPE_CHECKING:
    from pyglet.display.base import Screen

_log = logging.getLogger(__name__)


@contextmanager
def open_pyglet(
    settings: PygletSettings, shape: tuple[int, int], *, patch: bool = False
) -> Iterator[PygletProjector]:
    """A fullscreen window for (H, W) frames. It goes black before it closes, whatever happens."""
    import wakepy

    screen = screens.choose_screen(settings.screen)
    box = place(shape, screens.in_pixels(screen), settings, patch=patch)
    with ExitStack() as stack:
        window = stack.enter_context(fullscreen_window(screen))
        stack.enter_context(wakepy.keep.presenting(on_fail="pass"))
        projector = PygletProjector(window, settings, shape, box)
        stack.callback(projector.show, np.zeros(shape, dtype=np.uint8))
        projector.measure_period(screen)
        yield projector


class PygletProjector:
    def __init__(
        self, window: Any, settings: PygletSettings, shape: tuple[int, int], box: Box
    ) -> None:
        from pyglet import gl

        self.period_s, self.vsync, self.escaped = 0.0, False, False
        self._gl: Any = gl
        self._window, self._shape, self.box = window, shape, box
        self._pixels = np.zeros(shape, dtype="<u4")
        height = window.get_framebuffer_size()[1]
        self._patch = (0, height - settings.patch_px, settings.patch_px, settings.patch_px)
        # OpenGL counts rows from the bottom, and a copy between swapped corners is a flip.
        across = [box.left, box.left + box.width][:: -1 if settings.flip_x else 1]
        down = [height - box.top, height - box.top - box.height][:: -1 if settings.flip_y else 1]
        self._corners = (0, 0, shape[1], shape[0], across[0], down[0], across[1], down[1])
        window.push_handlers(on_close=self._on_close)

        texture, source = gl.GLuint(), gl.GLuint()
        window.switch_to()
        gl.glDisable(gl.GL_DITHER)
        gl.glGenTextures(1, ctypes.byref(texture))
        gl.glBindTexture(gl.GL_TEXTURE_2D, texture)
        gl.glTexImage2D(
            gl.GL_TEXTURE_2D, 0, gl.GL_RGBA8, *shape[::-1], 0, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, None
        )
        gl.glGenFramebuffers(1, ctypes.byref(source))
        gl.glBindFramebuffer(gl.GL_READ_FRAMEBUFFER, source)
        gl.glFramebufferTexture2D(
            gl.GL_READ_FRAMEBUFFER, gl.GL_COLOR_ATTACHMENT0, gl.GL_TEXTURE_2D, texture, 0
        )

    def show(self, frame: Frame, *, patch: bool = False, not_before_s: float = 0.0) -> float:
        self.draw(frame, patch=patch)
        while (early_s := not_before_s - time.perf_counter()) > 0:
            time.sleep(early_s)
        self._window.flip()
        # A driver may queue the flip. It cannot finish drawing on the new buffer until it is done.
        self._fill(0.0, (0, 0, 1, 1))
        self._gl.glFinish()
        return time.perf_counter()

    def draw(self, frame: Frame, *, patch: bool = False) -> None:
        """Get a frame ready behind the one on show: a small texture, enlarged without filtering."""
        gl, pixels = self._gl, self._pixels
        self._window.dispatch_events()
        if frame.ndim == 2:
            np.multiply(frame, np.uint32(0x01010101), out=pixels)
        else:
            colours = pixels.view(np.uint8).reshape(*self._shape, 4)
            for colour in range(3):
                colours[..., colour] = frame[..., colour]
        pixels |= np.uint32(0xFF000000)  # opaque, or a compositor would let the desktop through
        size, address = self._shape[::-1], pixels.ctypes.data
        gl.glTexSubImage2D(
            gl.GL_TEXTURE_2D, 0, 0, 0, *size, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, address
        )
        self._fill(0.0)
        gl.glBlitFramebuffer(*self._corners, gl.GL_COLOR_BUFFER_BIT, gl.GL_NEAREST)
        if patch:
            self._fill(1.0, self._patch)
        gl.glFlush()

    def measure_period(self, screen: Screen) -> None:
        """Flips that keep another pace than the screen's own are as good as no vsync."""
        black, own_hz = np.zeros(self._shape, dtype=np.uint8), screens.refresh_hz(screen)
        period_s = vsync_period_s(lambda: self.show(black))
        if period_s and own_hz and not _same_rate(1 / period_s, own_hz):
            _log.warning(
                "Flips come at %.4g Hz, but the projector's screen runs at %.4g Hz, so each "
                "pattern is held by the clock, for many frames in place of one. %s",
                1 / period_s,
                own_hz,
                _why_another_rate(1 / period_s),
            )
            period_s = None
        self.vsync = period_s is not None
        self.period_s = period_s or 1 / (own_hz or USUAL_REFRESH_HZ)

    def _fill(self, grey: float, box: tuple[int, int, int, int] | None = None) -> None:
        gl = self._gl
        if box:
            gl.glEnable(gl.GL_SCISSOR_TEST)
            gl.glScissor(*box)
        gl.glClearColor(grey, grey, grey, 1.0)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)
        gl.glDisable(gl.GL_SCISSOR_TEST)

    def _on_close(self) -> bool:
        """pyglet turns Escape into this. The window stays until the run has closed its block."""
        self.escaped = True
        return True


def _same_rate(measured_hz: float, stated_hz: float) -> bool:
    """A screen may round its rate down to whole hertz, and ours is good to well under 1%."""
    return abs(measured_hz - stated_hz) < 1 + 0.01 * stated_hz


def _why_another_rate(flips_hz: float) -> str:
    for number, other in enumerate(screens.list_screens()):
        if (rate_hz := screens.refresh_hz(other)) and _same_rate(flips_hz, rate_hz):
            return (
                f"The graphics driver waits for screen {number} ({screens.describe(other)}) "
                "instead: switch that screen off, or make the projector the main display and set "
                "`screen` under [projector] to its number."
            )
    return (
        "The graphics driver or the desktop sets that pace: turn off any frame rate limit, "
        "half-rate vsync and variable refresh, and switch off the other screens."
    )
