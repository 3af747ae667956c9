"""The meters that are recognised by their answer to *IDN?, and how each is set up and read."""

import logging
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from cgi_drivers.protocols import DeviceError
from cgi_drivers.scpi import Instrument
from cgi_drivers.settings import VisaSettings

_log = logging.getLogger(__name__)

_LOW_PASS_HZ = 15.0  # a Thorlabs meter's "LO" bandwidth
_AVERAGING_S = 0.05  # whole frames at 60 Hz, and whole cycles of either mains' flicker
_TRIAL_SAMPLES = 50
_FASTEST_SAMPLE_S = 1e-4  # the rate of a PM101's converter
_SWEEP_AGE_S = 0.25


@dataclass(frozen=True)
class Meter:
    """An answer to `query` may rest on light from up to `stale_s` before it was asked.

    `settling_s` is how long it takes to follow a step of light, to within 0.1%.
    """

    query: str
    unit: str = "V"
    stale_s: float = 0.0
    settling_s: float = 0.0


def _thorlabs_power_meter(instrument: Instrument, settings: VisaSettings) -> Meter:
    instrument.watch_errors()
    if settings.wavelength_nm:  # before the range, whose watts depend on it
        instrument.send(f"SENS:CORR:WAV {settings.wavelength_nm:g}")
    instrument.send("SENS:POW:UNIT W")
    # A projector's light is pulsed, and for that Thorlabs advises the filter.
    instrument.send("INP:PDI:FILT:LPAS:STAT 1")
    if settings.range_w:
        instrument.send("SENS:POW:RANG:AUTO 0")
        instrument.send(f"SENS:POW:RANG {settings.range_w:g}")
    instrument.send(f"SENS:AVER:COUN {_samples_to_average(instrument)}")
    return Meter("MEAS:POW?", "W", settling_s=math.log(1000) / (2 * math.pi * _LOW_PASS_HZ))


def _samples_to_average(instrument: Instrument) -> int:
    """How long a sample takes differs between the models, so it is timed."""

    def reading_s() -> float:
        asked_s = perf_counter()
        instrument.ask("MEAS:POW?")
        return perf_counter() - asked_s

    def quickest_s(samples: int) -> float:
        instrument.send(f"SENS:AVER:COUN {samples}")
        return min(reading_s() for _ in range(3))

    sample_s = (quickest_s(1 + _TRIAL_SAMPLES) - quickest_s(1)) / _TRIAL_SAMPLES
    return max(1, round(_AVERAGING_S / sample_s)) if sample_s >= _FASTEST_SAMPLE_S else 1


def _warn_of_auto_range(instrument: Instrument, settings: VisaSettings) -> None:
    if instrument.ask_if_known("SENS:POW:RANG:AUTO?") in ("1", "ON"):
        _log.warning(
            "%s chooses its own range, and each change takes time: set range_w under "
            "[detector] to about twice the watts that `cgi-rig align` shows for white.",
            settings.resource,
        )


def _keysight_3446x(instrument: Instrument, settings: VisaSettings) -> Meter:
    instrument.watch_errors()
    instrument.send(f"CONF:VOLT:DC {settings.range_v:g}")
    # Ten mains cycles are whole frames at 60 Hz under either mains, and no shorter setting is.
    instrument.send("VOLT:DC:NPLC 10")
    instrument.send("VOLT:DC:ZERO:AUTO ONCE")
    return Meter("READ?")


type _Model = Callable[[Instrument, VisaSettings], Meter]


def _rigol_scope(query: str, *, tells_errors: bool = True) -> _Model:
    def model(instrument: Instrument, settings: VisaSettings) -> Meter:
        if tells_errors:
            instrument.watch_errors()
        instrument.send(":RUN")
        return Meter(f"{query}CHAN{settings.scope_channel}", stale_s=_SWEEP_AGE_S)

    return model


# The first that matches is taken.
METERS: dict[str, _Model] = {
    r"thorlabs.*,\s*PM(100|101|400|16)": _thorlabs_power_meter,
    r"(keysight|agilent).*,\s*3446\d": _keysight_3446x,
    r"rigol.*,\s*DS1\d{3}[DE]": _rigol_scope(":MEAS:VAV? ", tells_errors=False),
    r"rigol.*,\s*(DS|MSO)[24]\d{3}": _rigol_scope(":MEAS:VAVG? "),
    r"rigol.*,\s*(DS|MSO|DHO)\d": _rigol_scope(":MEAS:ITEM? VAVG,"),
}


def set_up(instrument: Instrument, settings: VisaSettings) -> Meter:
    """As its model needs, and then as the rig file says, which has the last word."""
    identity = instrument.identify()
    model = next((m for pattern, m in METERS.items() if re.match(pattern, identity, re.I)), None)
    if model:
        meter = model(instrument, settings)
    elif settings.query:
        meter = Meter(settings.query)
        if identity.count(",") == 3:  # as IEEE 488.2 has it, which also promises *CLS
            instrument.watch_errors()
    else:
        raise DeviceError(
            f"{settings.resource} is {identity!r}, which is not a Thorlabs PM100, PM101, PM400 or "
            "PM16, a Keysight 3446x or a Rigol scope: say how to read it, as in "
            'query = "READ?" under [detector].'
        )
    for command in settings.setup:
        instrument.send(command)
    if model is _thorlabs_power_meter:
        _warn_of_auto_range(instrument, settings)
    unit = settings.unit or meter.unit
    # Volts are taken to come from the photodiode's amplifier. A power meter has its own sensor.
    amplified = unit.endswith("V") or settings.bandwidth_hz
    return Meter(
        settings.query or meter.query,
        unit,
        meter.stale_s if settings.stale_ms is None else settings.stale_ms / 1000,
        max(meter.settling_s, settings.amplifier.settling_s if amplified else 0.0),
    )
