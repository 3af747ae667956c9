"""Finding the readings, or a dictionary, in somebody's file."""

from os import PathLike
from pathlib import Path

import numpy as np

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.exchange import containers
from cgi_rig.exchange.text import read_table
from cgi_rig.patterns.source import Array

_FEW_COLUMNS = 8
_ENOUGH_TO_BE_A_CLOCK = 9


def load_readings(
    path: str | PathLike[str],
    *,
    pairs: bool = False,
    variable: str | None = None,
    column: str | None = None,
    decimal: str | None = None,
) -> Array:
    """One number for each frame shown, in the order shown.

    `column` is "2", or "2,3" for pairs, counting a table's columns of numbers from 1. `decimal` is
    "comma" or "point", where a text file leaves that open.
    """
    containers.check_file(path := Path(path))
    if containers.is_container(path):

        def fits(entry: containers.Entry) -> bool:
            columns = entry.size / max(entry.shape)
            if entry.size <= 2 or columns > 2 + pairs or entry.size > 6 * limits.MAX_READINGS:
                return False
            return columns > 1 or not _is_a_clock(np.ravel(containers.read(path, entry)))

        values = containers.choose(path, "readings", variable, fits)
    else:
        values = read_table(path, two_columns_possible=pairs or bool(column), decimal=decimal)
    limits.check_count(max(values.shape) // 2 or 1)
    values = np.atleast_1d(np.squeeze(values))
    if values.ndim > 2 or (values.ndim == 2 and min(values.shape) > _FEW_COLUMNS and not column):
        raise InputError(
            f"{path} holds a table of shape {values.shape}: keep the readings in one row or "
            "column, or choose a column with --column."
        )
    table = values.reshape(len(values), -1).astype(np.float64)
    table = table.T if table.shape[1] > len(table) else table
    values = table[:, _columns(path, table, pairs, column)].ravel()
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f"{bad.size} of the readings in {path} are NaN or infinite, the first being number "
            f"{bad[0] + 1}: correct them, or remove them together with their patterns."
        )
    return values


def _columns(path: Path, table: Array, pairs: bool, asked: str | None) -> list[int]:
    width = table.shape[1]
    if asked:
        names = [name.strip() for name in asked.split(",")]
        if len(names) > 1 + pairs or not set(names) <= set(map(str, range(1, width + 1))):
            raise InputError(
                f"--column cannot be {asked}: {path} has columns 1 to {width}, and it takes one of "
                "them, or two with --pairs."
            )
        return [int(name) - 1 for name in names]
    light = [k for k in range(width) if width == 1 or not _is_a_clock(table[:, k])]
    if 0 < len(light) <= 1 + pairs:
        return light
    firsts = "; ".join(f"{k + 1} starts with {table[0, k]:g}" for k in range(width))
    both = ", or add --pairs if they are pattern and inverse" * (len(light) == 2)
    raise InputError(
        f"{path} has {width} columns that could be the readings ({firsts}): choose with "
        f"--column {'2,3' if pairs else '2'}, for example{both}."
    )


def _is_a_clock(values: Array) -> bool:
    """No light rises so steadily, so it is a time or an index."""
    steps = np.diff(values.astype(np.float64))
    return bool(
        len(values) >= _ENOUGH_TO_BE_A_CLOCK and np.all(steps >= 0) and np.sum(steps > 0) > 1
    )


def load_dictionary(path: Path) -> Array:
    containers.check_file(path)
    try:
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise InputError(f"{path} is not a dictionary: make one with `cgi-rig train`.") from error
