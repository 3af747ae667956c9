"""The tables of a rig file, and which model each kind of device has."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SkipValidation, model_validator

from cgi_drivers.settings import (
    USUAL_PLANE_ORDER,
    CardSettings,
    DeviceSettings,
    NidaqSettings,
    PlaneOrder,
    PygletSettings,
    ScreenSettings,
    Table,
    VisaSettings,
    in_lower_case,
)
from cgi_drivers.simulated import SimulatorSettings
from cgi_rig import plugins
from cgi_rig.errors import look_up
from cgi_rig.rig.mode import Mode

SIMULATED = "simulated"
PROJECTORS: dict[str, type[DeviceSettings]] = {"pyglet": PygletSettings, SIMULATED: ScreenSettings}
DETECTORS: dict[str, type[DeviceSettings]] = {
    "nidaq": NidaqSettings,
    "visa": VisaSettings,
    SIMULATED: CardSettings,
}
_MODES = {mode.value: mode for mode in Mode if mode is not Mode.HELD}


class OwnSettings(DeviceSettings):
    """A lab's own device. Its class is given the table's other keys, as they were written."""

    options: dict[str, Any] = Field(default_factory=dict, exclude=True)
    plane_order: PlaneOrder = Field(USUAL_PLANE_ORDER, exclude=True)

    calibrated = (*DeviceSettings.calibrated, "options")


class SyncSettings(Table):
    mode: Annotated[Mode, BeforeValidator(lambda name: look_up("mode", name, _MODES))] = (
        Mode.MARKERS
    )
    strict: bool = False
    integration_ms: float = Field(50.0, ge=1, le=10_000)


def _of_its_kind(models: Mapping[str, type[DeviceSettings]]) -> BeforeValidator:
    """Keys of the other kinds are passed over, so that `kind` alone switches between benches."""

    def choose(table: object) -> DeviceSettings:
        if not isinstance(table, dict):
            return DeviceSettings.model_validate(table)
        options = {key: value for key, value in table.items() if str(key).lower() != "kind"}
        named = {key: value for key, value in table.items() if key not in options}
        kind = plugins.name_of(DeviceSettings.model_validate(named).kind)
        if not (model := models.get(kind)):
            order = options.get("plane_order", USUAL_PLANE_ORDER)
            return OwnSettings(kind=kind, options=options, plane_order=order)
        foreign = {key for other in models.values() for key in other.model_fields}
        foreign -= model.model_fields.keys()
        own = {key: value for key, value in in_lower_case(options).items() if key not in foreign}
        return model.model_validate(own | {"kind": kind})

    return BeforeValidator(choose)


class RigTables(Table):
    projector: Annotated[
        SkipValidation[PygletSettings | ScreenSettings | OwnSettings], _of_its_kind(PROJECTORS)
    ]
    detector: Annotated[
        SkipValidation[NidaqSettings | CardSettings | VisaSettings | OwnSettings],
        _of_its_kind(DETECTORS),
    ]
    sync: SyncSettings = Field(default_factory=SyncSettings)
    simulator: SimulatorSettings = Field(default_factory=SimulatorSettings)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        detector, mode = self.detector, self.sync.mode
        if (detector.kind == SIMULATED) != (self.projector.kind == SIMULATED):
            raise ValueError(
                "simulated and real devices share no light: make both kinds one or the other"
            )
        if mode.shows_planes and detector.kind == SIMULATED and self.simulator.is_panel:
            raise ValueError(
                'a panel shows no bit planes: use mode = "markers", or display = "led"'
            )
        if mode.has_sync_channel and isinstance(detector, VisaSettings):
            raise ValueError(f'a meter has no second channel for the {mode} mode: use "markers"')
        if (
            mode.has_sync_channel
            and isinstance(detector, NidaqSettings)
            and not detector.sync_channel
        ):
            raise ValueError(
                f'the {mode} mode needs a sync_channel under [detector], as "Dev1/ai1"'
            )
        return self
