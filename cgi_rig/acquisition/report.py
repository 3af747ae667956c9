"""What the synchronizer says of each section."""

from dataclasses import dataclass
from enum import StrEnum

from cgi_rig.acquisition.schedule import Again, Block, Guard, LeadIn
from cgi_rig.store.records import StoredBlock

MAX_LAG_S = 0.25


class Reason(StrEnum):
    """Why a reading is invalid."""

    IN_DOUBT = "may be another frame's"
    WRONG_SUM = "pair does not add up"
    NO_MARKER = "marker not found"
    MISTIMED = "markers out of time"
    LATE_FLIP = "late flip"
    WRONG_LENGTH = "wrong length"
    COUNTER = "frame counter out of step"
    TRIGGER = "triggers missing or extra"
    LIGHT_JUMPED = "lamp or room light jumped"
    SLOW_METER = "meter too slow"
    SPIKE = "spike"
    CLIPPED = "clipped"


@dataclass(frozen=True)
class Playback:
    """How frames are to be played, by what is known of the light."""

    hold_s: float
    block_reach_s: float
    gamma: float

    def reach_s(self, section: LeadIn | Block) -> float:
        """How long after a section's last flip its light has all been sampled."""
        if isinstance(section, Block):
            return self.block_reach_s
        return self.hold_s + MAX_LAG_S + 0.1


@dataclass(frozen=True)
class Report:
    """`guard` is for the blocks to come, and a `lead_in` must come before them.

    `block` has the readings, unless the section was a lead-in. `faults` counts the slips and late
    flips, if they have cost them all.
    """

    playback: Playback
    guard: Guard
    refreshes: int
    seconds: float
    slipping: bool
    lead_in: LeadIn | None = None
    block: StoredBlock | None = None
    faults: int = 0
    again: tuple[Again, ...] = ()
