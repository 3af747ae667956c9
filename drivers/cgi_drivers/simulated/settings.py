"""The `[simulator]` table of a rig file. The defaults describe a healthy bench."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from cgi_drivers.settings import PlaneOrder, Table, in_lower_case

_Share = Annotated[float, Field(ge=0, lt=1)]
_Chance = Annotated[float, Field(ge=0, le=1)]
_Side = Annotated[int, Field(ge=1, le=16_384)]
_Volts = Annotated[float, Field(ge=0, le=1000)]

_MONITOR = {"rise_ms": 7.0, "fall_ms": 9.0, "flicker": 0.0005}
# Each name stands for other defaults.
NAMED: dict[str, dict[str, dict[str, Any]]] = {
    "display": {
        "led": {},
        "dlp": {"duty": 0.88},
        "pico": {"pwm_hz": 2150.0, "flicker": 0.0005},
        "3lcd": {"rise_ms": 11.0, "fall_ms": 5.0},
        "lcd": _MONITOR,
        "dimmed-lcd": _MONITOR | {"pwm_hz": 205.0},
        "oled": {"black_level": 0.0, "flicker": 0.0005},
    },
    "diode": {
        "plain": {},
        "inverted": {"inverted": True},
        "ac-coupled": {"coupling_hz": 10.0, "bandwidth_hz": 15_000.0},
        "slow": {"bandwidth_hz": 20.0},
    },
    "host": {
        "steady": {},
        "desktop": {"flip_jitter_ms": 3.0, "repeat_rate": 0.003, "lose_rate": 0.003},
        "free": {"host_ppm": 1000.0},
    },
}


class SimulatorSettings(Table):
    display: Literal["led", "dlp", "pico", "3lcd", "lcd", "dimmed-lcd", "oled"] = "led"
    diode: Literal["plain", "inverted", "ac-coupled", "slow"] = "plain"
    host: Literal["steady", "desktop", "free"] = "steady"

    scene: str = "cells"
    seed: int = Field(0, ge=0)
    realtime: bool = False

    refresh_hz: float = Field(60.0, ge=20, le=500)
    lag_ms: float = Field(35.0, ge=0, le=2000)
    flip_jitter_ms: float = Field(0.1, ge=0, le=5)
    gamma: float = Field(2.2, ge=0.2, le=5)
    black_level: _Share = 0.002
    duty: float = Field(0.94, ge=0.1, le=1)
    dimming: _Chance = 0.0
    vsync: bool = True
    plane_order: PlaneOrder = "GRB"
    exposure: float = Field(0.85, ge=0.02, le=1)
    limited_range: bool = False
    scan: _Share = 0.9
    rise_ms: float = Field(0.1, gt=0, le=200)
    fall_ms: float = Field(0.1, gt=0, le=200)
    pwm_hz: float = Field(0.0, ge=0, le=100_000)
    pwm_duty: float = Field(0.65, gt=0, le=1)
    host_ppm: float = Field(0.0, ge=-10_000, le=10_000)

    screen_px: tuple[_Side, _Side] = (1920, 1080)
    object_region: tuple[int, int, _Side, _Side] | None = None
    vignetting: _Share = 0.0
    blur_px: float = Field(0.4, ge=0, le=50)
    shift_px: tuple[float, float] = (0.2, -0.3)
    motion_px_s: tuple[float, float] = (0.0, 0.0)
    rotation_deg: float = 0.3

    light_v: _Volts = 4.0
    reference_v: _Volts = 2.0
    sync_v: _Volts = 3.3
    flicker: _Share = 0.002
    drift: _Share = 0.01
    ambient_v: _Volts = 0.03
    hum_v: _Volts = 0.005
    mains_hz: float = Field(50.0, gt=0, le=1000)

    noise_v: _Volts | None = None  # by default the photodiode's at its gain, and the card's
    compression: float = Field(0.0, ge=0, le=0.5)
    bandwidth_hz: float | None = Field(None, ge=10)  # by default the photodiode's at its gain
    coupling_hz: float = Field(0.0, ge=0, le=1000)
    inverted: bool = False
    adc_bits: int = Field(16, ge=8, le=24)
    clock_ppm: float = Field(20.0, ge=-10_000, le=10_000)

    repeat_rate: _Chance = 0.0
    drop_rate: _Chance = 0.0
    lose_rate: _Chance = 0.0
    spike_rate: _Chance = 0.0

    @model_validator(mode="before")
    @classmethod
    def _with_named_defaults(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        given, defaults = in_lower_case(table), dict[str, Any]()
        for key in NAMED.keys() & given.keys():
            given[key] = str(given[key]).strip().lower()
            defaults |= NAMED[key].get(given[key], {})
        return defaults | given

    @property
    def is_panel(self) -> bool:
        return self.display not in ("led", "dlp", "pico")
