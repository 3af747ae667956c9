"""A lab's own solvers, patterns and devices, named as `module:name` or by an entry point.

Only names that a user gave may come here. Those in a run file never do.
"""

import contextlib
import importlib
import inspect
import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal

from cgi_rig.errors import InputError, PartError, look_up

type Kind = Literal["solver", "pattern family", "projector", "detector"]
type Part = str | Callable[..., Any]

_GROUPS: dict[Kind, str] = {
    "solver": "cgi_rig.solvers",
    "pattern family": "cgi_rig.patterns",
    "projector": "cgi_rig.projectors",
    "detector": "cgi_rig.detectors",
}
_LONGEST_REPR = 60
_IMPORT_PATH = re.compile(r"\s*\w+(\.\w+)*:\w+(\.\w+)*\s*")


def is_import_path(name: str) -> bool:
    return bool(_IMPORT_PATH.fullmatch(name))


def name_of(part: Part) -> str:
    """For messages, tables and run files."""
    if not callable(part):
        return name if ":" in (name := str(part).strip()) else name.lower()
    named: Any = getattr(part, "func", part)  # that of a functools.partial
    named = named if hasattr(named, "__qualname__") else type(named)
    return f"{named.__module__}:{named.__qualname__.rpartition('<locals>.')[2]}"


@cache
def registered(kind: Kind) -> dict[str, str]:
    """The short names that installed packages offer, and what each stands for."""
    from importlib.metadata import entry_points

    return {point.name.lower(): point.value for point in entry_points(group=_GROUPS[kind])}


def look_in(folder: Path) -> None:
    """Let modules be found in a folder. It comes last, so that no file there can hide a library."""
    if (place := str(folder.absolute())) not in sys.path:
        sys.path.append(place)
    importlib.invalidate_caches()


def import_path(kind: Kind, name: str, built_in: Iterable[str]) -> str:
    """What a name that is not `built_in` stands for. Nothing is imported."""
    if is_import_path(name):
        return name.strip()
    try:
        return look_up(kind, name, dict.fromkeys(built_in, "") | registered(kind))
    except InputError as error:
        error.add_note("One of your own is named as module:name.")
        raise


def load(kind: Kind, part: Part, built_in: Iterable[str]) -> Callable[..., Any]:
    """The function or class of a part that is not `built_in`."""
    if callable(part):
        return part
    path = import_path(kind, str(part), built_in)
    module, _, attribute = path.partition(":")
    look_in(Path.cwd())
    try:
        with blamed(kind, part, "could not be imported"):
            imported = importlib.import_module(module)
    except PartError as error:
        if f"{module}.".startswith(f"{getattr(error.__cause__, 'name', None)}."):
            raise InputError(
                f"There is no module {module} for the {kind} {part}: put its file in the working "
                "folder or install it, and leave out the .py."
            ) from error.__cause__
        raise
    try:
        found: object = pkgutil.resolve_name(path)
    except AttributeError:
        found = None
    if not callable(found):
        raise InputError(
            f"{imported.__file__ or module} has no function or class {attribute}: correct the name "
            f"of the {kind} {part}."
        )
    return found


def check_arguments(
    kind: Kind, part: Part, function: Callable[..., Any], given: tuple[str, ...], /, **options: Any
) -> None:
    """Refuse a part that cannot be called with the arguments named in `given`, and options."""
    try:
        inspect.signature(function).bind(*given, **options)
    except ValueError:  # a function written in C need not tell
        return
    except TypeError as error:
        call = ", ".join([*given, *(f"{name}=..." for name in options)])
        raise InputError(
            f"The {kind} {name_of(part)} cannot be called with ({call}): {error}. Correct its "
            "arguments, or the options that it is given."
        ) from error


@contextlib.contextmanager
def blamed(kind: Kind, part: Part, what: str = "failed") -> Iterator[None]:
    """Turn whatever a part raises into an error that names it and the line that raised."""
    try:
        yield
    except (Exception, SystemExit) as error:
        not_theirs = (
            "<frozen",
            f"{Path(__file__).parent}{os.sep}",
            importlib.__file__,
            contextlib.__file__,
        )
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(not_theirs)
        ]
        # Where its own file called a library, and not the depths of that library.
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        where = f" at line {own[-1].lineno} of {own[-1].filename}" if own else ""
        raise PartError(
            f"The {kind} {name_of(part)} {what}{where}: {type(error).__name__}: {error}"
        ) from error


def wrong_result(kind: Kind, part: Part, got: object, wanted: str) -> PartError:
    shape = getattr(got, "shape", None)
    described = f"an array of shape {shape}" if shape else repr(got)
    if len(described) > _LONGEST_REPR:
        described = f"a {type(got).__name__}"
    return PartError(f"The {kind} {name_of(part)} gave {described}, but must give {wanted}.")
