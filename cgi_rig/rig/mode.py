"""The ways of finding frames in the light."""

from enum import StrEnum

from cgi_drivers.planes import PLANES


class Mode(StrEnum):
    """A rig file asks for one of the first three. Without vsync, or on a meter, frames are held."""

    MARKERS = "markers"
    PATCH = "patch"
    TRIGGER = "trigger"
    HELD = "held"

    @property
    def has_sync_channel(self) -> bool:
        return self in (Mode.PATCH, Mode.TRIGGER)

    @property
    def shows_planes(self) -> bool:
        return self is Mode.TRIGGER

    @property
    def slots_a_frame(self) -> int:
        return PLANES if self.shows_planes else 1

    @property
    def waits_to_settle(self) -> bool:
        """Otherwise a bucket is the mean over a whole refresh."""
        return self in (Mode.TRIGGER, Mode.HELD)

    @property
    def without_patch(self) -> Mode:
        return Mode.MARKERS if self is Mode.PATCH else self
