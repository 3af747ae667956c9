"""A power meter, multimeter or scope, asked for one reading after another through pyvisa."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyvisa
from pyvisa.constants import StatusCode

from cgi_drivers.meters import recognise
from cgi_drivers.polled import PolledMeter
from cgi_drivers.protocols import DeviceError
from cgi_drivers.settings import VisaSettings

_OVERLOAD = 9e37


def _measure(instrument: Any, query: str, settings: VisaSettings) -> float:
    with _explained(settings, query):
        reply = instrument.query(query).strip()
    said = f"{settings.resource} answered {query} with {reply[:60]!r}"
    try:
        value = float(reply)
    except ValueError:
        raise DeviceError(
            f"{said}, which is not one number: correct `query` under [detector]."
        ) from None
    if not math.isfinite(value) or abs(value) >= _OVERLOAD:
        raise DeviceError(f"{said}, which means overload: raise its range, or dim the light.")
    return value


@contextmanager
def open_visa(settings: VisaSettings) -> Iterator[PolledMeter]:
    """Open the one address given, through the vendor's VISA library or else pyvisa-py."""
    timeout_ms = round(1000 * settings.timeout_s)
    with _explained(settings, "opening"):
        # The manager is shared with the rest of the program, so it is left open.
        instrument: Any = pyvisa.ResourceManager().open_resource(
            str(settings.resource), open_timeout=timeout_ms
        )
    try:
        with _explained(settings, "*IDN?"):
            instrument.timeout, instrument.encoding = timeout_ms, "latin-1"
            instrument.read_termination = instrument.write_termination = "\n"
            identity = instrument.query("*IDN?").strip()
            meter = recognise(identity, settings)
            for command in meter.setup:
                instrument.write(command)
        measure = partial(_measure, instrument, meter.query, settings)
        yield PolledMeter(measure, meter.unit, meter.stale_s, settings.amplifier.settling_s)
    finally:
        with suppress(OSError, pyvisa.errors.Error):
            instrument.close()


@contextmanager
def _explained(settings: VisaSettings, step: str) -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except Exception as error:  # pyvisa-py lets socket, USB and plain exceptions through
        if getattr(error, "error_code", None) == StatusCode.error_timeout:
            raise DeviceError(
                f"{settings.resource} did not answer {step} within {settings.timeout_s:g} s: check "
                "its cable and that it knows that query, or raise timeout_s under [detector]."
            ) from error
        raise DeviceError(
            f"Cannot reach {settings.resource} ({' '.join(str(error).split())}): check `resource` "
            "under [detector], and that the instrument is on, plugged in and not in other use."
        ) from error
