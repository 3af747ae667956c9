"""The calibration file, and what it means for a run."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from cgi_drivers import Box
from cgi_drivers.settings import PlaneOrder, Table
from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.settings_file import read_toml, validated

AGAIN = "Run `cgi-rig calibrate` again, or acquire with --no-calibration."
_OTHER_REFRESH = 0.02
_MARGIN = 1.1
# A card that has "rse" is given it by default, and one that lacks it was never calibrated so.
_SAME_AS_UNSET = {"detector.terminal": "rse"}
_Corners = tuple[int, int, int, int]
_Grey = Annotated[int, Field(ge=0, le=255)]
_Row = Annotated[list[float], Field(min_length=10, max_length=10)]


class Calibration(Table):
    """`values` and their `uncertainty` (one standard deviation) are named with their units.

    Boxes are [left, top, width, height] in screen pixels, and `flat_field` covers the `field`.
    """

    format: Literal[1] = 1
    created: str
    rig_seconds: float
    settings: dict[str, Any]
    values: dict[str, float]
    uncertainty: dict[str, float]
    noise_hz: list[float] = Field(default_factory=list)
    noise_v_per_root_hz: list[float] = Field(default_factory=list)
    inverse_table: Annotated[list[_Grey], Field(min_length=256, max_length=256)] | None = None
    plane_order: PlaneOrder | None = None
    plane_weights: list[float] | None = None
    field: _Corners
    object: _Corners | None = None
    flat_field: Annotated[list[_Row], Field(min_length=10, max_length=10)] | None = None

    def summary(self) -> dict[str, Any]:
        """What `cgi-rig calibrate --json` prints."""
        return {**self.values, **self.model_dump(mode="json", exclude={"values"})}

    def bound(self, name: str, sigmas: float) -> float:
        """A value moved by so many uncertainties, and 0 if it was not measured."""
        return max(self.values.get(name, 0) + sigmas * self.uncertainty.get(name, 0), 0)

    def check_settings(self, settings: dict[str, Any], origin: Path | str) -> None:
        for name, now in settings.items():
            then, unset = self.settings.get(name), (None, _SAME_AS_UNSET.get(name))
            if then != now and not (then in unset and now in unset):
                then, now = ("unset" if value is None else value for value in (then, now))
                raise InputError(
                    f"{origin} was made with {name} = {then}, but the rig now has {now}. {AGAIN}"
                )

    def check_refresh(self, period_s: float) -> None:
        then_hz = self.values.get("refresh_hz")
        if then_hz and abs(then_hz * period_s - 1) > _OTHER_REFRESH:
            raise InputError(
                f"The calibration was made with refresh_hz = {then_hz:.2f}, but the projector now "
                f"runs at {1 / period_s:.2f}. {AGAIN}"
            )

    def region_for(self, shape: Shape, pixel_aspect: int = 1) -> _Corners | None:
        """The part of the screen in which patterns of a shape cover the object."""
        field, shape = Box(*self.field), (shape[0] * pixel_aspect, shape[1])
        largest = min(field.height // shape[0], field.width // shape[1])
        if not (self.object and largest):
            return None
        found = Box(*self.object)
        needed = _MARGIN * max(found.height / shape[0], found.width / shape[1])
        height, width = (min(math.ceil(needed), largest) * side for side in shape)
        left = np.clip(found.left + (found.width - width) // 2, 0, field.width - width)
        top = np.clip(found.top + (found.height - height) // 2, 0, field.height - height)
        return int(left), int(top), width, height

    def flat_field_on(self, box: Box, shape: Shape) -> Array | None:
        """The light that each pattern pixel gets, over their mean."""
        if self.flat_field is None:
            return None
        from cgi_calibration.geometry import flat_field_at

        field = Box(*self.field)
        down, across = ((np.arange(side) + 0.5) / side for side in shape)
        return flat_field_at(
            np.array(self.flat_field),
            (box.top - field.top + box.height * down) / field.height,
            (box.left - field.left + box.width * across) / field.width,
        )


def calibration_path(rig_path: Path) -> Path:
    return rig_path.with_suffix(".calibration.toml")


def read_calibration(path: Path) -> Calibration:
    try:
        return validated(Calibration, read_toml(path, "calibration"), str(path))
    except InputError as error:
        error.add_note(AGAIN)
        raise
