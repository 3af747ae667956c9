"""A power meter, multimeter or scope, asked for one reading after another through pyvisa."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyvisa
from pyvisa.constants import StatusCode

from cgi_drivers.meters import Meter, recognise
from cgi_drivers.protocols import CHUNK_S, Chunk, DeviceError, Stream
from cgi_drivers.settings import DetectorSettings

_OVERLOAD = 9e37
_SHORTEST_TURN_S = 0.002
_TRIAL_READINGS = 3


class VisaDetector:
    def __init__(self, instrument: Any, meter: Meter, settings: DetectorSettings) -> None:
        self._instrument, self._meter, self._settings = instrument, meter, settings
        self._failure: DeviceError | None = None
        trials = np.array([self._take() for _ in range(_TRIAL_READINGS)])
        self.stream = Stream(
            ("light", "start", "end"),
            settling_s=settings.amplifier.settling_s,
            reading_s=float(np.median(trials[:, 2] - trials[:, 1])) - meter.stale_s,
            stale_s=meter.stale_s,
            unit=meter.unit,
        )

    def read(self) -> Chunk:
        # A reply that comes after its timeout would pass for the answer to the next query.
        if self._failure:
            raise self._failure
        until_s, readings = time.perf_counter() + CHUNK_S, []
        try:
            while (asked_s := time.perf_counter()) < until_s:
                readings.append(self._take())
                time.sleep(max(0.0, asked_s + _SHORTEST_TURN_S - time.perf_counter()))
        except DeviceError as error:
            self._failure = error
            raise
        return Chunk(np.array(readings).T, readings[-1][2])

    def _take(self) -> tuple[float, float, float]:
        asked_s = time.perf_counter()
        with _explained(self._settings, self._meter.query):
            reply = self._instrument.query(self._meter.query).strip()
        return self._number(reply), asked_s - self._meter.stale_s, time.perf_counter()

    def _number(self, reply: str) -> float:
        said = f"{self._settings.resource} answered {self._meter.query} with {reply[:60]!r}"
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
def open_visa(settings: DetectorSettings) -> Iterator[VisaDetector]:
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
        yield VisaDetector(instrument, meter, settings)
    finally:
        with suppress(OSError, pyvisa.errors.Error):
            instrument.close()


@contextmanager
def _explained(settings: DetectorSettings, step: str) -> Iterator[None]:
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
