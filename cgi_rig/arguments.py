"""Checks of the options that users give a solver."""

import math
from numbers import Integral, Real

from cgi_rig.errors import InputError


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} is {value!r}: use a whole number from {least} to {most:,}.")
    return int(value)


def positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} is {value!r}: use a number above zero.")
    return float(value)
