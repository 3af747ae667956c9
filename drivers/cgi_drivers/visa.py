"""A power meter, multimeter or scope, asked for one reading after another through pyvisa."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyvisa
from pyvisa.resources import SerialInstrument

from cgi_drivers.meters import set_up
from cgi_drivers.polled import PolledMeter
from cgi_drivers.protocols import DeviceError
from cgi_drivers.scpi import Instrument, explained
from cgi_drivers.settings import VisaSettings

_OVERLOAD = 9e37  # SCPI writes infinity as ±9.9e37, and "not a number" as 9.91e37


def _measure(instrument: Instrument, query: str, settings: VisaSettings) -> float:
    """An overload, of either sign, is `math.inf`."""
    reply = instrument.ask(query)
    try:
        value = float(reply)
    except ValueError:
        raise DeviceError(
            f"{settings.resource} answered {query} with {reply[:60]!r}, which is not one number: "
            "correct `query` under [detector]."
        ) from None
    return value if abs(value) < _OVERLOAD else math.inf


@contextmanager
def open_visa(settings: VisaSettings) -> Iterator[PolledMeter]:
    """Open the one address given, through the vendor's VISA library or else pyvisa-py."""
    timeout_ms = round(1000 * settings.timeout_s)
    with explained(settings, "opening"):
        # The manager is shared with the rest of the program, so it is left open.
        resource: Any = pyvisa.ResourceManager().open_resource(
            str(settings.resource), open_timeout=timeout_ms
        )
    try:
        with explained(settings, "opening"):
            resource.timeout, resource.encoding = timeout_ms, "latin-1"
            resource.read_termination = resource.write_termination = "\n"
            if settings.baud_rate and isinstance(resource, SerialInstrument):
                resource.baud_rate = settings.baud_rate
        meter = set_up(instrument := Instrument(resource, settings), settings)
        measure = partial(_measure, instrument, meter.query, settings)
        yield PolledMeter(measure, meter.unit, meter.stale_s, meter.settling_s)
    finally:
        with suppress(OSError, pyvisa.errors.Error):
            resource.close()
