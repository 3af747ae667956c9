"""What the synchronizer says of each section."""

from dataclasses import dataclass
from enum import StrEnum

from cgi_rig.acquisition.schedule import Block, Shown
from cgi_rig.store.records import StoredBlock

MAX_LAG_S = 0.25


class Reason(StrEnum):
    """Why a reading is invalid."""

    LATE_FLIP = "late flip"
    WRONG_LENGTH = "wrong length"
    NO_MARKER = "marker not found"
    CHECK_FRAME = "check frame out of place"
    COUNTER = "frame counter out of step"
    TRIGGER = "triggers missing or extra"
    SLIPPING = "too loosely checked for a rig that slips"
    CONTRADICTED = "contradicted when shown again"
    UNCONFIRMED = "run ended before it was confirmed"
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

    def reach_s(self, shown: Shown) -> float:
        """How long after a section's last flip its light has all been sampled."""
        if isinstance(shown.section, Block):
            return self.block_reach_s
        return self.hold_s + MAX_LAG_S + 0.1


@dataclass(frozen=True)
class Report:
    """`settled` are the blocks whose validity has now become final, in the order shown.

    `faults` counts late flips and slips among the section's `frames`. `again` are patterns that
    still lack a valid reading, and `recheck` those to show once more to settle their block.
    """

    playback: Playback
    frames: int
    seconds: float
    faults: int
    slipping: bool
    lost: bool = False
    settled: tuple[StoredBlock, ...] = ()
    again: tuple[int, ...] = ()
    recheck: tuple[int, ...] = ()
