"""What each way of finding slots in the trace has to deliver."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from cgi_calibration.hum import Hum
from cgi_calibration.traits import Traits
from cgi_rig.acquisition.report import Reason
from cgi_rig.acquisition.schedule import Block, LeadIn
from cgi_rig.acquisition.sync.trace import Slots, Trace
from cgi_rig.patterns.source import Array

MOST_SLIPS = 3  # either way, within one block


@dataclass(frozen=True)
class Levels:
    """One entry a slot."""

    slots: Slots
    volts: Array
    spiked: Array
    clipped: Array

    @property
    def spoilt(self) -> Array:
        return self.spiked | self.clipped

    def select(self, key: Array) -> Levels:
        parts = self.volts, self.spiked, self.clipped
        return Levels(self.slots.select(key), *(part[key] for part in parts))


@dataclass(frozen=True)
class Lock:
    """A lead-in in the trace: levels, and the slot that each is of.

    `crosstalk` is the share of a step between two slots that is left in their levels.
    Patterns have at least `least_noise_v`, though uniform slots may not show it.
    """

    levels: Levels
    shown: Array
    late_flips: int = 0
    slipped: bool = False
    hum: Hum = field(default_factory=Hum)
    peak: float | None = None
    crosstalk: float = 0.0
    least_noise_v: float = 0.0
    traits: Traits = field(default_factory=Traits)


@dataclass(frozen=True)
class Timeline:
    """A block as it was flipped, beside levels that end with each refresh.

    Those begin `MOST_SLIPS` refreshes early and end as many late. `frames` is the frame that each
    refresh was to show, and `late` says that it was up for that one only because a flip was late.
    `markers` has the levels' rows for each marker that was found, and by how many refreshes it was
    late, if its edges say so clearly. A frame needs to be up for `least_hold`. For each row,
    `still` says whether its light only repeats that of the refresh before, and `blinked` whether
    the corner patch changed, if there is one.
    """

    frames: Array
    late: Array
    markers: tuple[tuple[Array, int | None], ...]
    least_hold: int
    still: Array
    blinked: Array | None = None

    @property
    def ends(self) -> Array:
        return last_refreshes(self.frames)


def last_refreshes(frames: Array) -> Array:
    return np.flatnonzero(np.diff(frames, append=-1))


@dataclass(frozen=True)
class Located:
    """A block in the trace. There is a level for each slot, unless there is a `timeline`.

    With a `reason`, the levels are only the best guess. If `lost`, a lead-in must come next.
    """

    levels: Levels
    reason: Reason | None
    late_flips: int = 0
    slips: int = 0
    lost: bool = False
    timeline: Timeline | None = None
    crosstalk: float = 0.0


class Locator(Protocol):
    """Flips are given on the trace's clock."""

    @property
    def trace(self) -> Trace: ...

    @property
    def lead_in(self) -> LeadIn:
        """The one to show when one is needed."""

    @property
    def satisfied(self) -> bool:
        """Whether the last lead-in has settled how frames are to be shown and read."""

    @property
    def hold_s(self) -> float:
        """How long each frame must stay up by the clock, or 0 if refreshes are counted."""

    @property
    def reach_s(self) -> float:
        """How long after a block's last flip all that it needs of the trace has been taken."""

    def lock(self, lead_in: LeadIn, flips_s: Array) -> Lock | None: ...

    def locate(self, block: Block, flips_s: Array, contrast_v: float) -> Located: ...
