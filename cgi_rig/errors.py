"""The errors that a user can act on. Each message names the cause and the remedy."""

import difflib
from collections.abc import Mapping, Sequence


class CgiRigError(Exception):
    """Base of every error that the commands print without a traceback."""


class InputError(CgiRigError, ValueError):
    """A file, array, name or option cannot be used."""


class BenchError(CgiRigError):
    """The light does not allow the run to go on."""


class PartError(CgiRigError):
    """A lab's own solver, patterns or device has failed."""


def first_few(rows: Sequence[int], most: int = 8) -> str:
    """Row numbers for a message."""
    return ", ".join(map(str, rows[:most])) + ", …" * (len(rows) > most)


def look_up[T](what: str, name: str, table: Mapping[str, T]) -> T:
    """The entry of `table` called `name` in any letter case, or an error that lists the names."""
    key = str(name).strip().lower()
    if key in table:
        return table[key]
    close = difflib.get_close_matches(key, table, n=1)
    guess = f" (did you mean {close[0]!r}?)" if close else ""
    raise InputError(f"Unknown {what} {name!r}{guess}: choose from {', '.join(table)}.")
