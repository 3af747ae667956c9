"""Commands and questions for an instrument that pyvisa has opened."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pyvisa.constants import StatusCode

from cgi_drivers.protocols import DeviceError
from cgi_drivers.settings import VisaSettings

_log = logging.getLogger(__name__)

_MOST_ERRORS = 5  # one command may leave several
_THORLABS_ON_USB = r"USB\d*::(0x1313|4883)::"


class NoAnswerError(DeviceError):
    """The instrument was reached, but was silent for too long."""


class Instrument:
    def __init__(self, resource: Any, settings: VisaSettings) -> None:
        self._resource, self._settings = resource, settings
        self._identity, self._tells_errors = "", False

    def ask(self, query: str) -> str:
        with explained(self._settings, query):
            return str(self._resource.query(query)).strip()

    def ask_if_known(self, query: str) -> str | None:
        """None if it is silent. Only for an instrument that has said what it is."""
        with suppress(NoAnswerError):
            return self.ask(query)
        # An answer that was only late would pass for the next one, and so on for ever.
        if self.ask("*IDN?") != self._identity:
            with explained(self._settings, "*IDN?"):
                self._resource.read()
        return None

    def identify(self) -> str:
        """Empty if it does not say, which will do where the rig file has a query."""
        try:
            self._identity = self.ask("*IDN?")
        except NoAnswerError:
            if not self._settings.query:
                raise
        return self._identity

    def watch_errors(self) -> None:
        """Forget those of earlier users, and from now on ask after each command."""
        self.send("*CLS")
        self._tells_errors = True

    def send(self, command: str) -> None:
        with explained(self._settings, command):
            self._resource.write(command)
            if "?" in command:  # left unread, its answer would pass for the next one
                self._resource.read()
        if errors := "; ".join(self._errors()):
            _log.warning(
                "%s refused `%s` (%s), so that setting stays as it was: check it under [detector], "
                "and that the instrument and its sensor have it.",
                self._settings.resource,
                command,
                errors,
            )

    def _errors(self) -> Iterator[str]:
        for _ in range(_MOST_ERRORS if self._tells_errors else 0):
            reply = self.ask_if_known("SYST:ERR?")
            self._tells_errors = reply is not None
            if not (reply and re.match(r"[+-]?0*[1-9]", reply)):
                return
            yield reply


@contextmanager
def explained(settings: VisaSettings, step: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pyvisa-py lets socket, USB and plain exceptions through
        if getattr(error, "error_code", None) == StatusCode.error_timeout:
            raise NoAnswerError(
                f"{settings.resource} did not answer {step} within {settings.timeout_s:g} s: check "
                f"its cable, and under [detector] {_remedy_for_silence(settings, step)}."
            ) from error
        raise DeviceError(
            f"Cannot reach {settings.resource} ({' '.join(str(error).split())}): check `resource` "
            "under [detector], and that the instrument is on, plugged in and not in other use."
            + _usb_hint(str(settings.resource))
        ) from error


def _remedy_for_silence(settings: VisaSettings, step: str) -> str:
    serial = "set baud_rate, " if str(settings.resource).upper().startswith("ASRL") else ""
    query = "give `query` if it has no *IDN?" if step == "*IDN?" else "correct `query`"
    return f"{serial}{query}, or raise timeout_s"


def _usb_hint(resource: str) -> str:
    if re.match(_THORLABS_ON_USB, resource, re.IGNORECASE):
        return (
            " On Windows, Thorlabs' own USB driver hides its meters from VISA: install NI-VISA, "
            "and change to its driver with Thorlabs' Driver Switcher."
        )
    return ""
