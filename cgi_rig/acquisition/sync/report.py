"""What the synchronizer says of each passage."""

from dataclasses import dataclass
from enum import StrEnum

from cgi_rig.store.records import StoredBlock


class Reason(StrEnum):
    """Why a reading is invalid."""

    LATE_FLIP = "late flip"
    WRONG_LENGTH = "wrong length"
    NO_MARKER = "marker not found"
    SENTINEL = "sentinel out of place"
    SLIPPING = "too loosely checked for a rig that slips"
    CONTRADICTED = "contradicted when shown again"
    UNCONFIRMED = "run ended before it was confirmed"
    LIGHT_JUMPED = "lamp or room light jumped"
    SPIKE = "spike"
    CLIPPED = "clipped"


@dataclass(frozen=True)
class Report:
    """`settled` are the blocks whose validity has now become final, in the order shown.

    `again` are patterns that still lack a valid reading, and `recheck` those to show once more so
    that their block can be settled. `reach_s` is how long after a passage's last flip its light
    has all arrived.
    """

    reach_s: float
    frames: int
    late_flips: int
    slipped: bool
    slipping: bool
    gamma: float
    lost: bool = False
    settled: tuple[StoredBlock, ...] = ()
    again: tuple[int, ...] = ()
    recheck: tuple[int, ...] = ()
