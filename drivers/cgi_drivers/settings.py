"""The `[projector]` and `[detector]` tables of a rig file.

A key for another kind of device is allowed, so that `kind` alone switches between benches.
"""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cgi_drivers import pda100a2, planes
from cgi_drivers.protocols import Stream

PlaneOrder = Annotated[str, AfterValidator(lambda t: planes.order_text(planes.parse_order(t)))]
_Positive = Annotated[float, Field(gt=0)]
_Pixels = Annotated[int, Field(ge=0)]
_OneLine = Annotated[str, Field(pattern=r"^[ -~]+$")]

_CARD_RATE_HZ = 50_000.0
_TRIGGERED_RATE_HZ = 125_000.0


def _unquoted(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ProjectorSettings(Table):
    kind: Literal["pyglet", "simulated"]
    screen: int | None = Field(None, ge=0)
    region: tuple[_Pixels, _Pixels, _Pixels, _Pixels] | None = None
    flip_x: bool = False
    flip_y: bool = False
    patch_px: int = Field(64, ge=1)
    plane_order: PlaneOrder = "GRB"


class DetectorSettings(Table):
    kind: Literal["nidaq", "visa", "simulated"]
    gain_db: Annotated[pda100a2.GainDb, BeforeValidator(_unquoted)] = 30
    volts_per_ampere: _Positive | None = None
    bandwidth_hz: _Positive | None = None
    range_v: float = Field(10.0, gt=0, le=10)
    timeout_s: float = Field(3.0, gt=0, le=600)

    channel: _OneLine | None = None
    reference_channel: _OneLine | None = None
    sync_channel: _OneLine | None = None
    terminal: Literal["rse", "nrse", "differential", "pseudodifferential"] = "rse"
    rate_hz: float | None = Field(None, ge=2_000, le=2_000_000)
    grpc: _OneLine | None = None

    resource: _OneLine | None = None
    query: _OneLine | None = None
    setup: tuple[_OneLine, ...] = ()
    unit: _OneLine | None = None
    stale_ms: float | None = Field(None, ge=0, le=10_000)
    wavelength_nm: _Positive | None = None
    scope_channel: int = Field(1, ge=1, le=8)

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if self.kind == "nidaq" and not self.channel:
            raise ValueError('a card needs a channel, such as channel = "Dev1/ai0"')
        if self.kind == "visa" and not self.resource:
            raise ValueError('a meter needs an address, such as resource = "TCPIP::meter::INSTR"')
        return self

    @property
    def amplifier(self) -> pda100a2.Amplifier:
        listed = pda100a2.GAINS[self.gain_db]
        return replace(
            listed,
            volts_per_ampere=self.volts_per_ampere or listed.volts_per_ampere,
            bandwidth_hz=self.bandwidth_hz or listed.bandwidth_hz,
        )

    def card_channels(self, *, sync: bool) -> tuple[str, ...]:
        """In the order scanned. Each leaks into the next, so the pulses of "sync" come last."""
        return ("light", *["reference"] * bool(self.reference_channel), *["sync"] * sync)

    def wanted_rate_hz(self, *, triggered: bool) -> float:
        return self.rate_hz or (_TRIGGERED_RATE_HZ if triggered else _CARD_RATE_HZ)

    def card_stream(self, channels: tuple[str, ...], rate_hz: float, range_v: float) -> Stream:
        return Stream(
            channels,
            rate_hz,
            limit=min(range_v, pda100a2.MAX_OUTPUT_V),
            settling_s=self.amplifier.settling_s,
            volts_per_ampere=self.amplifier.volts_per_ampere,
        )
