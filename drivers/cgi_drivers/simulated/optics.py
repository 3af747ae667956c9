"""The light between the projector and the detector."""

import math
import threading
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cgi_drivers.protocols import Frame
from cgi_drivers.simulated.scenes import load_scene, on_pattern_grid
from cgi_drivers.simulated.settings import SimulatorSettings

Floats = NDArray[np.float64]
Witness = Callable[[float, Frame], None]
"""Told when each refresh's light starts, and which frame it shows: the truth, for tests."""

_COLOURS = np.array([1.0, 0.8, 0.55])  # a silicon diode's response to the red, green and blue LEDs
_STEPS = 8  # of each colour's pulse; a grey pixel is on for the first part of it
_SPIKE_S = (0.2e-3, 1e-3)
_SPIKE_OVER_LIGHT = (0.5, 1.5)


class Optics:
    """Frames go in, each for one refresh; volts at the photodiode come out.

    Refresh n lights the scene from n / refresh_hz + lag, as a train of coloured pulses.
    """

    def __init__(
        self, settings: SimulatorSettings, shape: tuple[int, int], witness: Witness | None = None
    ) -> None:
        self.truth = on_pattern_grid(load_scene(settings.scene), shape, settings)
        self.lock = threading.Lock()
        self._settings, self._witness = settings, witness
        self._rng = np.random.default_rng([settings.seed, 1])
        self._share = self.truth.ravel() / (self.truth.sum() or 1.0)
        self._on_time = (np.arange(256) / 255) ** settings.gamma
        lit = np.clip(_STEPS * self._on_time[:, None] - np.arange(_STEPS), 0, 1)
        lit = settings.black_level + (1 - settings.black_level) * lit
        # Each colour's steps are followed by one dark gap.
        self._pulses_of_grey = np.kron(_COLOURS, np.pad(lit, ((0, 0), (0, 1))))
        colour = np.append(np.full(_STEPS, settings.duty / _STEPS), 1 - settings.duty)
        self._widths_s = np.tile(colour, len(_COLOURS)) / len(_COLOURS) / settings.refresh_hz

        self._queued: deque[tuple[int, Frame, Floats]] = deque()
        self._showing = np.zeros(shape, np.uint8), np.zeros(len(self._widths_s))
        self._next_refresh = 0
        self._knots_s = np.array([-1.0, self._start_s(0)])
        self._volt_seconds = np.zeros(2)
        self._spikes: list[tuple[float, float, float]] = []

    def pulses(self, frame: Frame) -> Floats:
        """The light that a frame sends through the scene at each step of a refresh."""
        pulses = np.bincount(frame.ravel(), self._share, 256) @ self._pulses_of_grey
        if self._settings.dimming:
            pulses *= 1 - self._settings.dimming * (1 - self._on_time[frame].mean())
        return np.asarray(self._settings.light_v * pulses)

    def queue(self, refresh: int, frame: Frame, pulses: Floats) -> None:
        """Show a frame from this refresh on, in place of any other meant for it. Hold `lock`."""
        self._queued.append((refresh, frame, pulses))

    def volts(self, edges_s: Floats) -> Floats:
        """The mean signal between each edge and the next. Time must only go forward."""
        with self.lock:
            self._emit_until(edges_s[-1])
        energy = np.interp(edges_s, self._knots_s, self._volt_seconds)
        for start_s, length_s, height_v in self._spikes:
            energy += height_v * np.clip(edges_s - start_s, 0, length_s)
        self._spikes = [spike for spike in self._spikes if spike[0] + spike[1] > edges_s[-1]]
        passed = int(np.searchsorted(self._knots_s, edges_s[-1])) - 1
        self._knots_s = self._knots_s[passed:]
        self._volt_seconds = self._volt_seconds[passed:] - self._volt_seconds[passed]

        settings = self._settings
        phase = 4 * np.pi * settings.mains_hz * edges_s[1:]
        hum = np.sin((phase - phase[0] + phase[0] % (2 * np.pi)).astype(np.float32))
        step_s = (edges_s[-1] - edges_s[0]) / (len(edges_s) - 1)
        return np.asarray(np.diff(energy) / step_s + settings.ambient_v + settings.hum_v * hum)

    def _start_s(self, refresh: int) -> float:
        return refresh / self._settings.refresh_hz + self._settings.lag_ms / 1000

    def _emit_until(self, time_s: float) -> None:
        settings, trains = self._settings, []
        while (start_s := self._start_s(self._next_refresh)) < time_s:
            while self._queued and self._queued[0][0] <= self._next_refresh:
                self._showing = self._queued.popleft()[1:]
            lamp = math.pow(1 - settings.drift, start_s / 60) * self._rng.normal(
                1, settings.flicker
            )
            trains.append(max(lamp, 0) * self._showing[1] * self._widths_s)
            if settings.spike_rate and self._rng.random() < settings.spike_rate:
                length_s = self._rng.uniform(*_SPIKE_S)
                at_s = start_s + self._rng.uniform(0, 1 / settings.refresh_hz - length_s)
                height_v = settings.light_v * self._rng.uniform(*_SPIKE_OVER_LIGHT)
                self._spikes.append((at_s, length_s, height_v))
            if self._witness:
                self._witness(start_s, self._showing[0])
            self._next_refresh += 1
        if trains:
            first_s = self._start_s(self._next_refresh - len(trains))
            knots_s = first_s + np.cumsum(np.tile(self._widths_s, len(trains)))
            self._knots_s = np.concatenate([self._knots_s, knots_s])
            energy = self._volt_seconds[-1] + np.cumsum(trains)
            self._volt_seconds = np.concatenate([self._volt_seconds, energy])
