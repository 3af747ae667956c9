"""The meters that are recognised by their answer to *IDN?, and how each is spoken to."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from cgi_drivers.protocols import DeviceError
from cgi_drivers.settings import VisaSettings


@dataclass(frozen=True)
class Meter:
    """An answer to `query` may rest on light from up to `stale_s` before it was asked."""

    query: str
    setup: tuple[str, ...] = ()
    unit: str = "V"
    stale_s: float = 0.0


def _thorlabs_pm100(settings: VisaSettings) -> Meter:
    wavelength = [f"SENS:CORR:WAV {settings.wavelength_nm:g}"] if settings.wavelength_nm else []
    return Meter("MEAS:POW?", (*wavelength, "SENS:POW:UNIT W"), unit="W")


def _keysight_3446x(settings: VisaSettings) -> Meter:
    # Ten mains cycles are whole frames at 60 Hz under either mains, and no shorter setting is.
    setup = f"CONF:VOLT:DC {settings.range_v:g}", "VOLT:DC:NPLC 10", "VOLT:DC:ZERO:AUTO ONCE"
    return Meter("READ?", setup)


def _rigol_scope(settings: VisaSettings) -> Meter:
    return Meter(f":MEAS:ITEM? VAVG,CHAN{settings.scope_channel}", (":RUN",), stale_s=0.25)


METERS: dict[str, Callable[[VisaSettings], Meter]] = {
    r"thorlabs.*,\s*PM100": _thorlabs_pm100,
    r"(keysight|agilent).*,\s*3446\d": _keysight_3446x,
    r"rigol.*,\s*(DS|MSO|DHO)\d": _rigol_scope,
}


def recognise(identity: str, settings: VisaSettings) -> Meter:
    """The meter with this identity, with whatever the rig file says in place of its defaults."""
    known = [make for pattern, make in METERS.items() if re.match(pattern, identity, re.IGNORECASE)]
    if not known and not settings.query:
        raise DeviceError(
            f"{settings.resource} is {identity!r}, which is not a Thorlabs PM100, a Keysight 3446x "
            'or a Rigol scope: say how to read it, as in query = "READ?" under [detector].'
        )
    meter = known[0](settings) if known else Meter(str(settings.query))
    return replace(
        meter,
        query=settings.query or meter.query,
        setup=meter.setup + settings.setup,
        unit=settings.unit or meter.unit,
        stale_s=meter.stale_s if settings.stale_ms is None else settings.stale_ms / 1000,
    )
