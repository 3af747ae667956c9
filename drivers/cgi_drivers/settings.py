"""The `[projector]` and `[detector]` tables of a rig file: a model for each kind of device."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cgi_drivers import pda100a2, planes
from cgi_drivers.protocols import CardStream

TIMEOUT_S = 3.0
USUAL_PLANE_ORDER = "GRB"
ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
PlaneOrder = Annotated[str, AfterValidator(lambda t: planes.order_text(planes.parse_order(t)))]
Terminal = Literal["rse", "nrse", "differential", "pseudodifferential"]
_Positive = Annotated[float, Field(gt=0)]
_Pixels = Annotated[int, Field(ge=0)]
_OneLine = Annotated[str, Field(pattern=r"^[ -~]+$")]

_CARD_RATE_HZ = 50_000.0
_TRIGGERED_RATE_HZ = 125_000.0


def _unquoted(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def in_lower_case(table: Any) -> Any:
    """A table with its keys so. Anything else is left for pydantic to refuse."""
    if not isinstance(table, dict):
        return table
    keys = [str(key).lower() for key in table]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"{twice[0]} is there twice, in different letter case: keep one")
    return dict(zip(keys, table.values(), strict=True))


class Table(BaseModel):
    """Keys may be in any letter case, and an unknown one is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    _any_case = model_validator(mode="before")(in_lower_case)


class DeviceSettings(Table):
    kind: str

    calibrated: ClassVar[tuple[str, ...]] = ("kind",)
    """The keys that a calibration depends on."""


class ScreenSettings(DeviceSettings):
    """A projector with a screen on which frames are placed. The simulated one has no more."""

    region: tuple[_Pixels, _Pixels, _Pixels, _Pixels] | None = None
    flip_x: bool = False
    flip_y: bool = False
    pixel_aspect: int = Field(1, ge=1, le=4)  # a screen pixel's width over its height
    patch_px: int = Field(64, ge=1)
    plane_order: PlaneOrder = USUAL_PLANE_ORDER

    calibrated = (*DeviceSettings.calibrated, "region")


class PygletSettings(ScreenSettings):
    kind: str = "pyglet"
    screen: int | None = Field(None, ge=0)

    calibrated = (*ScreenSettings.calibrated, "screen")


class PhotodiodeSettings(DeviceSettings):
    gain_db: Annotated[pda100a2.GainDb, BeforeValidator(_unquoted)] = 30
    volts_per_ampere: _Positive | None = None
    bandwidth_hz: _Positive | None = None
    range_v: float = Field(10.0, gt=0, le=10)
    timeout_s: float = Field(TIMEOUT_S, gt=0, le=600)

    calibrated = (*DeviceSettings.calibrated, "gain_db", "range_v")

    @property
    def amplifier(self) -> pda100a2.Amplifier:
        listed = pda100a2.GAINS[self.gain_db]
        return replace(
            listed,
            volts_per_ampere=self.volts_per_ampere or listed.volts_per_ampere,
            bandwidth_hz=self.bandwidth_hz or listed.bandwidth_hz,
        )


class CardSettings(PhotodiodeSettings):
    """A photodiode on a card. The simulated one has no more."""

    reference_channel: _OneLine | None = None
    rate_hz: float | None = Field(None, ge=2_000, le=2_000_000)

    def channels(self, *, sync: bool) -> tuple[str, ...]:
        """In the order scanned. Each leaks into the next, so the pulses of "sync" come last."""
        return ("light", *["reference"] * bool(self.reference_channel), *["sync"] * sync)

    def wanted_rate_hz(self, *, triggered: bool) -> float:
        return self.rate_hz or (_TRIGGERED_RATE_HZ if triggered else _CARD_RATE_HZ)

    def stream(self, channels: tuple[str, ...], rate_hz: float, range_v: float) -> CardStream:
        limit = min(range_v, pda100a2.MAX_OUTPUT_V)
        return CardStream(
            channels,
            rate_hz,
            limit,
            step=limit / 2**15,
            settling_s=self.amplifier.settling_s,
            volts_per_ampere=self.amplifier.volts_per_ampere,
        )


class NidaqSettings(CardSettings):
    kind: str = "nidaq"
    channel: _OneLine | None = None
    sync_channel: _OneLine | None = None
    terminal: Annotated[Terminal | None, ANY_CASE] = None
    grpc: _OneLine | None = None

    calibrated = (*CardSettings.calibrated, "channel", "terminal")

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.channel:
            raise ValueError('a card needs a channel, such as channel = "Dev1/ai0"')
        return self


class VisaSettings(PhotodiodeSettings):
    kind: str = "visa"
    resource: _OneLine | None = None
    query: _OneLine | None = None
    setup: tuple[_OneLine, ...] = ()
    unit: _OneLine | None = None
    stale_ms: float | None = Field(None, ge=0, le=10_000)
    baud_rate: int | None = Field(None, gt=0)
    wavelength_nm: _Positive | None = None
    range_w: _Positive | None = None
    scope_channel: int = Field(1, ge=1, le=8)

    calibrated = (*PhotodiodeSettings.calibrated, "resource", "query")

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.resource:
            raise ValueError('a meter needs an address, such as resource = "TCPIP::meter::INSTR"')
        return self
