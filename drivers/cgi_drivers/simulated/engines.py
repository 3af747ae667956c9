"""How a projector spreads a frame's light over one refresh."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cgi_drivers import planes
from cgi_drivers.protocols import Frame
from cgi_drivers.simulated.settings import SimulatorSettings

Floats = NDArray[np.float64]

_COLOURS = np.array([1.0, 0.8, 0.55])  # a silicon diode's response to the red, green and blue LEDs
_GREY_STEPS = 8  # of each colour's pulse; a grey pixel is on for the first part of it
_SEQUENCE = 0.98  # of a refresh: the planes must be over before the next one begins


class Engine(Protocol):
    """A refresh is a row of steps. `widths` are their shares of it, and `lamp` their light."""

    widths: Floats
    lamp: Floats

    def passed(self, frame: Frame, shares: Floats) -> Floats:
        """How much of the lamp's light is on at each step, with the pixels weighed by `shares`."""

    def sync(self, patch: bool) -> Floats:
        """What the sync channel sees at each step, from 0 to 1."""


class VideoEngine:
    """Red, green and blue pulses, each followed by a dark gap. Greys are made by timing."""

    def __init__(self, settings: SimulatorSettings) -> None:
        colour = np.append(np.full(_GREY_STEPS, settings.duty / _GREY_STEPS), 1 - settings.duty)
        self.widths = np.tile(colour, len(_COLOURS)) / len(_COLOURS)
        self.lamp = np.kron(_COLOURS, np.append(np.ones(_GREY_STEPS), 0))
        self._dimming = settings.dimming
        self._on_time = (np.arange(256) / 255) ** settings.gamma
        lit = np.clip(_GREY_STEPS * self._on_time[:, None] - np.arange(_GREY_STEPS + 1), 0, 1)
        self._lit = np.tile(lit, len(_COLOURS))

    def passed(self, frame: Frame, shares: Floats) -> Floats:
        passed = np.bincount(frame.ravel(), shares, 256) @ self._lit
        if self._dimming:
            passed *= 1 - self._dimming * (1 - self._on_time[frame].mean())
        return np.asarray(passed)

    def sync(self, patch: bool) -> Floats:
        return self.lamp * patch


class PlaneEngine:
    """Pattern mode: each bit plane is exposed in turn, with the trigger line high meanwhile."""

    def __init__(self, settings: SimulatorSettings) -> None:
        slot = np.array([settings.exposure, 1 - settings.exposure]) * _SEQUENCE / planes.PLANES
        self.widths = np.tile(slot, planes.PLANES)
        self.widths[-1] += 1 - _SEQUENCE
        self.lamp = np.tile([1.0, 0.0], planes.PLANES)
        self._order = list(planes.parse_order(settings.plane_order))
        self._bits = np.arange(256)[:, None] >> np.arange(8) & 1

    def passed(self, frame: Frame, shares: Floats) -> Floats:
        colours = np.moveaxis(np.broadcast_to(np.atleast_3d(frame), (*frame.shape[:2], 3)), -1, 0)
        levels = np.array([np.bincount(colour.ravel(), shares, 256) for colour in colours])
        return np.repeat((levels @ self._bits).ravel()[self._order], 2)

    def sync(self, patch: bool) -> Floats:
        return self.lamp
