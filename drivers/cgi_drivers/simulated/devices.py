"""The simulated projector and detector."""

import math

import numpy as np

from cgi_drivers.protocols import CHUNK_S, Chunk, Frame
from cgi_drivers.settings import CardSettings, ScreenSettings
from cgi_drivers.simulated.clock import Clock
from cgi_drivers.simulated.engines import Floats
from cgi_drivers.simulated.optics import Optics
from cgi_drivers.simulated.settings import SimulatorSettings

_CARD_NOISE_V = 1e-3
_DELIVERY_S = 1e-3  # the mean delay before a chunk reaches the host
_DRAWING_S = 1e-3  # the least time between flips without vsync


class SimulatedProjector:
    escaped = False

    def __init__(
        self, settings: ScreenSettings, bench: SimulatorSettings, optics: Optics, clock: Clock
    ) -> None:
        self._pace = 1 + bench.host_ppm * 1e-6  # the host's refreshes for one of the display's
        self.period_s, self.vsync = 1 / (bench.refresh_hz * self._pace), bench.vsync
        self._bench, self._optics, self._clock, self.box = bench, optics, clock, optics.box
        self._flips = tuple(np.flatnonzero([settings.flip_y, settings.flip_x]).tolist())
        self._rng = np.random.default_rng([bench.seed, 2])
        self._refresh = 0
        self._slipped = False
        # With less than a frame of lag nothing is queued to be skipped, so a repeat comes first.
        self._slip = -1 if bench.lag_ms * bench.refresh_hz >= 1000 else 1

    def seen_scene(self) -> Floats:
        """The scene on the grid of the frames as they are given, before any flip."""
        return np.flip(self._optics.truth, self._flips)

    def show(self, frame: Frame, *, patch: bool = False, not_before_s: float = 0.0) -> float:
        bench = self._bench
        drawn = self._optics.draw(np.flip(frame, self._flips), self._clock.now())
        late, unseen, jitter = self._rng.random(3)
        self._slipped ^= bool(unseen < bench.drop_rate)
        with self._optics.lock:
            ready_s = max(self._clock.now() + (0 if self.vsync else _DRAWING_S), not_before_s)
            refresh = max(math.ceil(ready_s / self.period_s - 1e-6), self._refresh + self.vsync)
            self._refresh = refresh + int(self.vsync and late < bench.repeat_rate)
            refresh = math.ceil(self._refresh / self._pace - 1e-6) + self._slip * self._slipped
            if unseen <= 1 - bench.lose_rate:
                self._optics.queue(refresh, frame, drawn, patch)
        self._clock.pass_until(self._refresh * self.period_s if self.vsync else ready_s)
        return self._clock.now() + float(jitter) * bench.flip_jitter_ms / 1000


class _LowPass:
    """One pole, for samples that come in lots."""

    def __init__(self, corner_hz: float, sample_s: float) -> None:
        self._kept, self._state = math.exp(-2 * math.pi * corner_hz * sample_s), np.zeros(1)

    def __call__(self, volts: Floats) -> Floats:
        from scipy.signal import lfilter  # slow to import, and most benches never need it

        volts, self._state = lfilter([1 - self._kept], [1, -self._kept], volts, zi=self._state)
        return volts


class SimulatedDetector:
    """A PDA100A2 read at points in time, by a card whose clock is slightly off."""

    def __init__(
        self,
        settings: CardSettings,
        bench: SimulatorSettings,
        optics: Optics,
        clock: Clock,
        *,
        triggered: bool,
    ) -> None:
        rate_hz = settings.wanted_rate_hz(triggered=triggered)
        self.stream = settings.stream(optics.channels, rate_hz, settings.range_v)
        self._optics, self._clock = optics, clock
        self._rng = np.random.default_rng([bench.seed, 3])
        self._sample_s = 1 / (rate_hz * (1 + bench.clock_ppm * 1e-6))
        self._step_v = 2 * settings.range_v / 2**bench.adc_bits
        usual_noise_v = math.hypot(settings.amplifier.noise_v, _CARD_NOISE_V)
        self._noise_v = usual_noise_v if bench.noise_v is None else bench.noise_v
        self._middles = np.arange(round(CHUNK_S * rate_hz)) + 0.5
        self._taken = 0

        self._flattening = bench.compression / (bench.light_v or 1)
        bandwidth_hz = bench.bandwidth_hz or settings.amplifier.bandwidth_hz
        # A detector that is faster than the card blurs only the moment around each sample.
        self._width_s = min(1 / (math.pi * bandwidth_hz), self._sample_s)
        slow = self._width_s == self._sample_s
        self._slowness = _LowPass(bandwidth_hz, self._sample_s) if slow else None
        self._coupling = _LowPass(bench.coupling_hz, self._sample_s) if bench.coupling_hz else None
        self._polarity = -1 if bench.inverted else 1

    def read(self) -> Chunk | None:
        times_s = (self._taken + self._middles) * self._sample_s
        if not self._clock.wait_until(end_s := float(times_s[-1]) + self._sample_s / 2):
            return None
        volts = self._optics.volts(times_s, self._width_s)
        self._taken += volts.shape[1]
        volts[0] /= self._polarity * (1 + self._flattening * np.abs(volts[0]))
        if self._slowness:
            volts[0] = self._slowness(volts[0])
        if self._coupling:
            volts[0] -= self._coupling(volts[0])
        volts += self._noise_v * self._rng.standard_normal(volts.shape, dtype=np.float32)
        limit = self.stream.limit or math.inf
        volts = np.clip(np.rint(volts / self._step_v) * self._step_v, -limit, limit)
        return Chunk(volts, end_s + self._rng.exponential(_DELIVERY_S))
