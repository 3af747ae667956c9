"""Where the commands write: results to standard output, progress and errors to standard error."""

import codecs
import io
import json
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console

# Messages hold users' paths and TOML's brackets, which must not be read as markup or wrapped.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_IN_ASCII = str.maketrans(
    {"×": "x", "−": "-", "–": "-", "…": "...", "µ": "u", "±": "+/-", "“": '"', "”": '"'}
)


def allow_any_character() -> None:
    """On Windows, redirected output has a code page that lacks some signs and letters."""

    def spell(error: UnicodeError) -> tuple[bytes, int]:
        assert isinstance(error, UnicodeEncodeError)
        plain = error.object[error.start : error.end].translate(_IN_ASCII)
        return plain.encode("ascii", "backslashreplace"), error.end

    codecs.register_error("cgi-rig", spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="cgi-rig")


def print_json(facts: Mapping[str, object]) -> None:
    """What is not finite becomes null, as JSON has no word for it."""
    from pydantic_core import to_json

    results.out(json.dumps(json.loads(to_json(facts, inf_nan_mode="null")), indent=2))


def list_invalid(counts_by_reason: Mapping[str, int]) -> None:
    for reason, number in counts_by_reason.items():
        results.print(f"  {number} more are marked invalid: {reason}.")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        errors.print(record.getMessage(), style="yellow")


@contextmanager
def logged_warnings() -> Iterator[None]:
    """Through the console, so that they do not tear a progress bar."""
    loggers = [logging.getLogger(name) for name in ("cgi_rig", "cgi_drivers")]
    handler = _Warnings(logging.WARNING)
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """A bar that is told the share done, and goes away at the end."""
    from rich.progress import Progress

    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda share: bar.update(task, completed=share, total=1)


@contextmanager
def counter(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar that is told how many of how many are done. In a log it prints each tenth."""
    from rich.progress import MofNCompleteColumn, Progress

    columns, tenths = (*Progress.get_default_columns(), MofNCompleteColumn()), 0
    with Progress(*columns, console=errors, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=None)

        def show(done: int, total: int) -> None:
            nonlocal tenths
            bar.update(task, completed=done, total=total)
            if 10 * done // total > tenths and not errors.is_terminal:
                tenths = 10 * done // total
                errors.print(f"{label}: {done}/{total}")

        yield show
