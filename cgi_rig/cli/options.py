"""Options that several commands share."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cgi_rig.errors import InputError

if TYPE_CHECKING:
    from cgi_rig.patterns import Patterns

SOLVER_NAMES = (
    "learned, vmp, gibbs, correlation, dgi, ngi, pinv, omp, bpdn, bcs, bcs-laplace, cluss or tv. "
    "Your own is named as module:name."
)
NewRun = Annotated[Path, typer.Argument(metavar="RUN.cgirun", help="The run file to create.")]
OldRun = Annotated[Path, typer.Argument(metavar="RUN.cgirun", help="A run file.")]
RigFile = Annotated[Path, typer.Option(help="The rig file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
_PATTERNS = typer.Option(
    metavar="FAMILY|FILE",
    help="random, speckle, walsh, fourier, raster, adaptive or designed; a file or folder; or your "
    "own, as module:name.",
)
PatternsName = Annotated[str, _PATTERNS]
MaybePatternsName = Annotated[str | None, _PATTERNS]
PatternsVariable = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which array in the file holds the patterns.")
]
Size = Annotated[
    str | None, typer.Option(metavar="N|HxW", help="Pixels.", show_default="64, or a file's own")
]
Layout = Annotated[
    str | None,
    typer.Option(
        metavar="count-first|count-last",
        help="Which axis of a patterns file counts them, where its shape leaves that open.",
    ),
]
Order = Annotated[
    str | None,
    typer.Option(
        help="For walsh: zigzag, sequency, natural or cake-cutting.", show_default="zigzag"
    ),
]
Grain = Annotated[
    float | None, typer.Option(help="For speckle: the grain's width in pixels.", show_default="2")
]
Dither = Annotated[
    bool, typer.Option("--dither", help="For fourier and speckle: make them binary.")
]
Seed = Annotated[
    int | None, typer.Option(help="For random, speckle and your own.", show_default="0")
]
Pairs = Annotated[bool, typer.Option("--pairs", help="Each pattern is followed by its inverse.")]
Headless = Annotated[bool, typer.Option("--headless", help="Leave out the live window.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="TABLE.KEY=VALUE", help="Goes before the rig file's; may be repeated."
    ),
]
Notes = Annotated[
    list[str] | None,
    typer.Option("--note", metavar="KEY=VALUE", help="Text to keep with the run; may be repeated."),
]


def parse_size(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d{1,9})(?:\s*[xX×]\s*(\d{1,9}))?\s*", size)):
        raise InputError(f"The size {size!r} is not N or HxW: write it as 64 or 48x64.")
    return int(match[1]), int(match[2] or match[1])


def _pairs(option: str, texts: list[str] | None) -> Iterator[tuple[str, str]]:
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not ((name := name.strip()) and equals):
            raise InputError(f"{option} {text!r} needs a name and a value: write it as NAME=VALUE.")
        yield name, value


def parse_notes(texts: list[str] | None) -> dict[str, str]:
    notes: dict[str, str] = {}
    for name, text in _pairs("--note", texts):
        if notes.setdefault(name, text) != text:
            raise InputError(f"There are two notes called {name}: give each its own name.")
    return notes


def parse_values(option: str, texts: list[str] | None) -> dict[str, Any]:
    """A value is read as in a rig file, except that text needs no quotes."""

    def value_of(text: str) -> object:
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            return None if text == "null" else text

    return {name: value_of(text.strip()) for name, text in _pairs(option, texts)}


def is_file_name(patterns: str) -> bool:
    """A family goes before a folder of its name, unless that is written as a path."""
    from cgi_rig.patterns import FAMILIES
    from cgi_rig.plugins import is_import_path

    path = Path(patterns)
    looks_like_one = bool(path.suffix or path.name != patterns) and not is_import_path(patterns)
    return (looks_like_one or path.exists()) and patterns.strip().lower() not in FAMILIES


def choose_patterns(
    name: str,
    size: str | None,
    count: int | None,
    variable: str | None,
    layout: str | None,
    family_options: dict[str, Any],
    readings: int | None = None,
) -> Patterns:
    """The first `count` patterns of a family or a file."""
    from cgi_rig.exchange.pattern_files import load_patterns
    from cgi_rig.patterns import make_patterns

    if not is_file_name(name):
        return make_patterns(name, parse_size(size) or 64, count, **family_options)
    if given := [key for key, value in family_options.items() if value not in (None, False)]:
        option = given[0].removesuffix("_px")
        raise InputError(f"--{option} is for a family, not for patterns from a file: leave it out.")
    stack = load_patterns(
        name, parse_size(size), variable=variable, layout=layout, readings=readings
    )
    if count is not None and not 0 < count <= len(stack):
        raise InputError(f"{name} has {len(stack)} patterns, so --count cannot be {count}.")
    return stack.select(slice(count))
