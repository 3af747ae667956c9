"""Checks of the numbers that users give to functions and solvers."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from cgi_rig import limits
from cgi_rig.errors import InputError


def whole_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f" from {least} {'up' if most == math.inf else f'to {most:,}'}" * (least > -math.inf)
        raise InputError(f"{name} is {value!r}: use a whole number{span}.")
    return int(value)


def number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise InputError(f"{name} is {value!r}: use a number.")
    return float(value)


def image_shape(size: object) -> tuple[int, int]:
    """From one side of a square, or a height and a width."""
    sides = list(size) if isinstance(size, Iterable) and not isinstance(size, str) else [size] * 2
    if len(sides) != 2:
        raise InputError(f"size is {size!r}: give one number, or a height and a width.")
    shape = whole_number("size", sides[0]), whole_number("size", sides[1])
    limits.check_image_shape(shape)
    return shape


def positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} is {value!r}: use a number above zero.")
    return float(value)
