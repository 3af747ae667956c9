"""How a projector spreads a frame's light over one refresh."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cgi_drivers import planes
from cgi_drivers.protocols import Frame
from cgi_drivers.simulated.settings import SimulatorSettings

Floats = NDArray[np.float64]

_LEDS = np.array([1.0, 0.8, 0.55])  # a silicon diode's response to red, green and blue
_WHEEL = np.tile([0.5, 0.35, 1.0, 0.2], 2)  # two turns, with a clear segment
_PANEL_STEPS, _PANEL_BANDS = 192, 24
_OLED_PULSES = 3
_GREY_STEPS = 8  # of each colour's pulse; a grey pixel is on for the first part of it
_SEQUENCE = 0.98  # of a refresh: the planes must be over before the next one begins


class Engine[Drawn](Protocol):
    """A refresh is a row of steps. `widths` are their shares of it, and `lamp` their light."""

    widths: Floats
    lamp: Floats

    def draw(self, frame: Frame, shares: Floats) -> Drawn:
        """What is needed to show a frame whose pixels are weighed by `shares`."""

    def passed(self, drawn: Drawn) -> Floats:
        """How much of the lamp's light is on at each step of the next refresh."""

    def sync(self, patch: bool) -> Floats:
        """What the sync channel sees at each step, from 0 to 1."""


class _Mirrors:
    """They remember nothing of the frame before."""

    def passed(self, drawn: Floats) -> Floats:
        return drawn


class VideoEngine(_Mirrors):
    """Pulses of each colour, each followed by a dark gap. Greys are made by timing."""

    def __init__(self, settings: SimulatorSettings) -> None:
        colours = _WHEEL if settings.display == "dlp" else _LEDS
        colour = np.append(np.full(_GREY_STEPS, settings.duty / _GREY_STEPS), 1 - settings.duty)
        self.widths = np.tile(colour, len(colours)) / len(colours)
        self.lamp = np.kron(colours, np.append(np.ones(_GREY_STEPS), 0))
        self._dimming = settings.dimming
        self._on_time = (np.arange(256) / 255) ** settings.gamma
        lit = np.clip(_GREY_STEPS * self._on_time[:, None] - np.arange(_GREY_STEPS + 1), 0, 1)
        self._lit = np.tile(lit, len(colours))

    def draw(self, frame: Frame, shares: Floats) -> Floats:
        passed = np.bincount(frame.ravel(), shares, 256) @ self._lit
        if self._dimming:
            passed *= 1 - self._dimming * (1 - self._on_time[frame].mean())
        return np.asarray(passed)

    def sync(self, patch: bool) -> Floats:
        return self.lamp * patch


class PlaneEngine(_Mirrors):
    """Pattern mode: each bit plane is exposed in turn, with the trigger line high meanwhile."""

    def __init__(self, settings: SimulatorSettings) -> None:
        slot = np.array([settings.exposure, 1 - settings.exposure]) * _SEQUENCE / planes.PLANES
        self.widths = np.tile(slot, planes.PLANES)
        self.widths[-1] += 1 - _SEQUENCE
        self.lamp = np.tile([1.0, 0.0], planes.PLANES)
        self._order = list(planes.parse_order(settings.plane_order))
        self._bits = np.arange(256)[:, None] >> np.arange(8) & 1

    def draw(self, frame: Frame, shares: Floats) -> Floats:
        colours = np.moveaxis(np.broadcast_to(np.atleast_3d(frame), (*frame.shape[:2], 3)), -1, 0)
        levels = np.array([np.bincount(colour.ravel(), shares, 256) for colour in colours])
        return np.repeat((levels @ self._bits).ravel()[self._order], 2)

    def sync(self, patch: bool) -> Floats:
        return self.lamp


class PanelEngine:
    """Rows are rewritten from the top down, and each pixel then relaxes to its new level."""

    def __init__(self, settings: SimulatorSettings) -> None:
        self.widths, self.lamp = np.full(_PANEL_STEPS, 1 / _PANEL_STEPS), np.ones(_PANEL_STEPS)
        self._on = (np.arange(256) / 255) ** settings.gamma
        # In refreshes, from times between 10% and 90%.
        self._taus = np.array([settings.rise_ms, settings.fall_ms]) * settings.refresh_hz / 2197
        turns = settings.scan * np.arange(_PANEL_BANDS)[:, None] / _PANEL_BANDS
        ages = (np.arange(_PANEL_STEPS) + 0.5) / _PANEL_STEPS - turns
        self._rewritten, ages = ages >= 0, ages % 1
        self._curves = np.array([np.ones_like(ages), *np.exp(-ages / self._taus[:, None, None])])
        if settings.display == "oled":  # each row flashes, in step with its own rewriting
            flashing = ages * _OLED_PULSES % 1 < settings.pwm_duty
            self._curves *= (
                flashing * settings.pwm_duty / flashing.mean(axis=1, keepdims=True).clip(1e-9)
            )
        self._levels: Floats | float = 0.0
        self._before = np.zeros(self._rewritten.shape)

    def draw(self, frame: Frame, shares: Floats) -> tuple[Floats, Floats]:
        return self._on[frame], shares.reshape(frame.shape)

    def passed(self, drawn: tuple[Floats, Floats]) -> Floats:
        wanted, shares = drawn
        short, over = np.minimum(self._levels - wanted, 0), np.maximum(self._levels - wanted, 0)
        self._levels = wanted + np.tensordot(np.exp(-1 / self._taus), [short, over], 1)
        bands = _PANEL_BANDS * np.arange(len(wanted)) // len(wanted)
        parts = [
            np.bincount(bands, np.sum(shares * part, axis=1), _PANEL_BANDS)
            for part in (wanted, short, over)
        ]
        before, self._before = self._before, np.einsum("pb,pbs->bs", parts, self._curves)
        return np.asarray(np.where(self._rewritten, self._before, before).sum(axis=0))

    def sync(self, patch: bool) -> Floats:
        return self.lamp * patch


def engine_for(settings: SimulatorSettings, *, planes: bool) -> Engine[Any]:
    return (PlaneEngine if planes else PanelEngine if settings.is_panel else VideoEngine)(settings)
