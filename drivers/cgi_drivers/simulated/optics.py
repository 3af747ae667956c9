"""The light between the projector and the detector."""

import math
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage

from cgi_drivers.protocols import Box, Frame
from cgi_drivers.simulated.engines import Engine, Floats
from cgi_drivers.simulated.scenes import load_scene, on_pattern_grid
from cgi_drivers.simulated.settings import SimulatorSettings

OnLight = Callable[[float, Frame], None]
"""Told when each refresh's light starts, and which frame it shows: the truth, for tests."""

_EXPANDED = np.rint(np.interp(np.arange(256), [16, 235], [0, 255])).astype(np.uint8)
_SPIKE_S = (0.2e-3, 1e-3)
_SPIKE_OVER_LIGHT = (0.5, 1.5)


class Optics:
    """Frames go in, each for one refresh; volts come out, on each of `channels`.

    Refresh n lights the scene from n / refresh_hz + lag.
    """

    def __init__(
        self,
        settings: SimulatorSettings,
        engine: Engine[Any],
        shape: tuple[int, int],
        box: Box,
        channels: tuple[str, ...],
        on_light: OnLight | None = None,
    ) -> None:
        self.truth = on_pattern_grid(load_scene(settings.scene), shape, box, settings)
        self.channels, self.box = channels, box
        self.lock = threading.Lock()
        self._settings, self._engine, self._on_light = settings, engine, on_light
        self._rng = np.random.default_rng([settings.seed, 1])
        self._shares = self.truth.ravel() / (self.truth.sum() or 1.0)
        self._leak = settings.black_level * self._shares.sum()
        self._widths_s = engine.widths / settings.refresh_hz
        self._follows_lamp = np.array([[channel != "sync"] for channel in channels])

        self._queued: deque[tuple[int, Frame, Any, bool]] = deque()
        black = np.zeros(shape, np.uint8)
        self._showing = black, self.draw(black), False
        self._next_refresh = 0
        self._knots_s = np.array([-1.0, self._start_s(0)])
        self._volt_seconds = np.zeros((len(channels), 2))
        self._spikes: list[tuple[float, float, float]] = []

    def draw(self, frame: Frame, time_s: float = 0.0) -> Any:
        """The engine's own form of a frame, with the scene as it then is."""
        settings = self._settings
        if settings.limited_range:
            frame = _EXPANDED[frame]
        shares = self._shares
        if any(settings.motion_px_s):
            moved = time_s * np.array(settings.motion_px_s)
            shares = ndimage.shift(
                shares.reshape(frame.shape[:2]), moved, order=1, mode="grid-wrap"
            )
        return self._engine.draw(frame, shares.ravel())

    def _pulses(self, drawn: Any, patch: bool) -> Floats:
        """The volts on each channel (rows) at each step of the next refresh."""
        settings, engine = self._settings, self._engine
        passed = self._leak + (1 - settings.black_level) * engine.passed(drawn)
        volts = {
            "light": settings.light_v * engine.lamp * passed,
            "reference": settings.reference_v * engine.lamp,
            "sync": settings.sync_v * engine.sync(patch),
        }
        return np.array([volts[channel] for channel in self.channels])

    def queue(self, refresh: int, frame: Frame, drawn: Any, patch: bool) -> None:
        """Show a frame from this refresh on, in place of any other meant for it. Hold `lock`."""
        self._queued.append((refresh, frame, drawn, patch))

    def volts(self, times_s: Floats, width_s: float) -> Floats:
        """Each channel's mean over `width_s` about each time. Time must only go forward."""
        settings, edges_s = self._settings, times_s[:, None] + [-width_s / 2, width_s / 2]
        with self.lock:
            self._emit_until(last_s := edges_s[-1, 1])
        energy = np.array([np.interp(edges_s.T, self._knots_s, row) for row in self._volt_seconds])
        volts = (energy[:, 1] - energy[:, 0]) / width_s
        if settings.pwm_hz:
            whole, part = np.divmod(edges_s * settings.pwm_hz, 1)
            lit = np.diff(whole * settings.pwm_duty + np.minimum(part, settings.pwm_duty))[:, 0]
            volts *= (lit / (width_s * settings.pwm_hz)) ** self._follows_lamp
        for start_s, length_s, height_v in self._spikes:
            volts[0] += height_v * np.diff(np.clip(edges_s - start_s, 0, length_s))[:, 0] / width_s
        self._spikes = [spike for spike in self._spikes if spike[0] + spike[1] > last_s]
        passed = int(np.searchsorted(self._knots_s, times_s[-1])) - 1
        self._knots_s = self._knots_s[passed:]
        self._volt_seconds = self._volt_seconds[:, passed:] - self._volt_seconds[:, passed, None]

        phase = 4 * np.pi * settings.mains_hz * times_s
        hum = np.sin((phase - phase[0] + phase[0] % (2 * np.pi)).astype(np.float32))
        volts[0] += settings.ambient_v + settings.hum_v * hum
        return np.asarray(volts)

    def _start_s(self, refresh: int) -> float:
        return refresh / self._settings.refresh_hz + self._settings.lag_ms / 1000

    def _emit_until(self, time_s: float) -> None:
        settings, trains = self._settings, []
        while (start_s := self._start_s(self._next_refresh)) < time_s:
            while self._queued and self._queued[0][0] <= self._next_refresh:
                self._showing = self._queued.popleft()[1:]
            lamp = math.pow(1 - settings.drift, start_s / 60)
            lamp *= max(self._rng.normal(1, settings.flicker), 0)
            trains.append(
                lamp**self._follows_lamp * self._pulses(*self._showing[1:]) * self._widths_s
            )
            if settings.spike_rate and self._rng.random() < settings.spike_rate:
                length_s = self._rng.uniform(*_SPIKE_S)
                at_s = start_s + self._rng.uniform(0, 1 / settings.refresh_hz - length_s)
                height_v = settings.light_v * self._rng.uniform(*_SPIKE_OVER_LIGHT)
                self._spikes.append((at_s, length_s, height_v))
            if self._on_light:
                self._on_light(start_s, self._showing[0])
            self._next_refresh += 1
        if trains:
            first_s = self._start_s(self._next_refresh - len(trains))
            knots_s = first_s + np.cumsum(np.tile(self._widths_s, len(trains)))
            self._knots_s = np.concatenate([self._knots_s, knots_s])
            energy = self._volt_seconds[:, -1:] + np.cumsum(np.hstack(trains), axis=1)
            self._volt_seconds = np.hstack([self._volt_seconds, energy])
