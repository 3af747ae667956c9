"""The simulated projector and detector."""

import math

import numpy as np

from cgi_drivers import pda100a2
from cgi_drivers.protocols import CHUNK_S, Chunk, Frame
from cgi_drivers.simulated.clock import Clock
from cgi_drivers.simulated.optics import Optics
from cgi_drivers.simulated.settings import SimulatorSettings

_CARD_NOISE_V = 1e-3
_DELIVERY_S = 1e-3  # the mean delay before a chunk reaches the host


class SimulatedProjector:
    def __init__(self, settings: SimulatorSettings, optics: Optics, clock: Clock) -> None:
        self._settings, self._optics, self._clock = settings, optics, clock
        self._rng = np.random.default_rng([settings.seed, 2])
        self._refresh = 0
        self._slipped = False
        # With less than a frame of lag nothing is queued to be skipped, so a repeat comes first.
        self._slip = -1 if settings.lag_ms * settings.refresh_hz >= 1000 else 1

    def show(self, frame: Frame) -> float:
        settings = self._settings
        pulses = self._optics.pulses(frame)
        late, unseen, jitter = self._rng.random(3)
        self._slipped ^= bool(unseen < settings.drop_rate)
        with self._optics.lock:
            earliest = math.ceil(self._clock.now() * settings.refresh_hz - 1e-6)
            self._refresh = max(self._refresh + 1, earliest) + int(late < settings.repeat_rate)
            self._optics.queue(self._refresh + self._slip * self._slipped, frame, pulses)
        self._clock.pass_until(self._refresh / settings.refresh_hz)
        return self._clock.now() + (2 * float(jitter) - 1) * settings.flip_jitter_ms / 1000


class SimulatedDetector:
    """A PDA100A2 read by a card whose clock is slightly off."""

    def __init__(
        self,
        settings: SimulatorSettings,
        optics: Optics,
        clock: Clock,
        *,
        rate_hz: float,
        range_v: float,
        amplifier: pda100a2.Amplifier,
    ) -> None:
        self.rate_hz = rate_hz
        self.range_v = min(range_v, pda100a2.MAX_OUTPUT_V)
        self._optics, self._clock = optics, clock
        self._rng = np.random.default_rng([settings.seed, 3])
        self._sample_s = 1 / (rate_hz * (1 + settings.clock_ppm * 1e-6))
        self._step_v = 2 * range_v / 2**settings.adc_bits
        usual_noise_v = math.hypot(amplifier.noise_v, _CARD_NOISE_V)
        self._noise_v = usual_noise_v if settings.noise_v is None else settings.noise_v
        self._edges = np.arange(round(CHUNK_S * rate_hz) + 1, dtype=np.float64)
        self._taken = 0

        time_constants = self._sample_s / amplifier.time_constant_s
        response = np.exp(-time_constants * np.arange(math.ceil(16 / time_constants)))
        self._response = response / response.sum()
        self._recent = np.zeros(len(response) - 1)

    def read(self) -> Chunk | None:
        edges_s = (self._taken + self._edges) * self._sample_s
        if not self._clock.wait_until(edges_s[-1]):
            return None
        volts = self._optics.volts(edges_s)
        self._taken += len(volts)
        if self._recent.size:
            volts = np.concatenate([self._recent, volts])
            self._recent = volts[-self._recent.size :]
            volts = np.convolve(volts, self._response, "valid")
        volts += self._noise_v * self._rng.standard_normal(len(volts), dtype=np.float32)
        volts = np.clip(np.rint(volts / self._step_v) * self._step_v, -self.range_v, self.range_v)
        return Chunk(volts[None], float(edges_s[-1]) + self._rng.exponential(_DELIVERY_S))
