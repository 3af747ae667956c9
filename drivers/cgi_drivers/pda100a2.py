"""The Thorlabs PDA100A2 photodiode: what follows from the position of its gain knob."""

import math
from dataclasses import dataclass
from typing import Literal

GainDb = Literal[0, 10, 20, 30, 40, 50, 60, 70]

MAX_OUTPUT_V = 10.0


@dataclass(frozen=True)
class Amplifier:
    """Figures for a high-impedance load, such as a DAQ card."""

    volts_per_ampere: float
    bandwidth_hz: float
    noise_v: float

    @property
    def time_constant_s(self) -> float:
        return 1 / (2 * math.pi * self.bandwidth_hz)

    @property
    def settling_s(self) -> float:
        """To within 0.1% of a step."""
        return math.log(1000) * self.time_constant_s


GAINS: dict[int, Amplifier] = {
    0: Amplifier(1.51e3, 11e6, 268e-6),
    10: Amplifier(4.75e3, 1.4e6, 195e-6),
    20: Amplifier(1.5e4, 800e3, 219e-6),
    30: Amplifier(4.75e4, 260e3, 222e-6),
    40: Amplifier(1.51e5, 90e3, 229e-6),
    50: Amplifier(4.75e5, 28e3, 271e-6),
    60: Amplifier(1.5e6, 9e3, 423e-6),
    70: Amplifier(4.75e6, 3e3, 1220e-6),
}
