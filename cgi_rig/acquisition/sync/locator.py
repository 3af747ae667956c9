"""What each way of finding slots in the trace has to deliver."""

from dataclasses import dataclass, field
from typing import Protocol

from cgi_calibration.hum import Hum
from cgi_rig.acquisition.report import Reason
from cgi_rig.acquisition.schedule import Block, LeadIn
from cgi_rig.acquisition.sync.trace import Slots, Trace
from cgi_rig.patterns.source import Array


@dataclass(frozen=True)
class Levels:
    """One entry a slot: the mean of its light, and that without spikes."""

    slots: Slots
    volts: Array
    mended: Array
    spiked: Array
    clipped: Array

    def select(self, key: Array) -> Levels:
        parts = self.volts, self.mended, self.spiked, self.clipped
        return Levels(self.slots.select(key), *(part[key] for part in parts))


@dataclass(frozen=True)
class Lock:
    """A lead-in in the trace: the levels of its black and white slots, and which were white."""

    levels: Levels
    white: Array
    late_flips: int = 0
    slipped: bool = False
    gamma: float = 1.0
    half_sum: float | None = None
    hum: Hum = field(default_factory=Hum)
    peak: float | None = None


@dataclass(frozen=True)
class Located:
    """A block in the trace. With a `reason`, the levels are only the best guess.

    `anchors` are groups of black and white slots that were certainly found, and `slipped` says that
    the light was elsewhere than the flips had it. If `lost`, a lead-in must come next.
    """

    levels: Levels
    start_s: float
    end_s: float
    anchors: tuple[Array, ...]
    reason: Reason | None
    late_flips: int = 0
    slipped: bool = False
    lost: bool = False


class Locator(Protocol):
    """Flips are given on the trace's clock."""

    @property
    def trace(self) -> Trace: ...

    @property
    def hold_s(self) -> float:
        """How long each frame must stay up, or 0 for one refresh."""

    @property
    def reach_s(self) -> float:
        """How long after a block's last flip all that it needs of the trace has been taken."""

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock: ...

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located: ...
