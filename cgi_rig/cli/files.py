"""`cgi-rig import` and `cgi-rig info`."""

from pathlib import Path
from typing import Annotated

import typer

from cgi_rig.cli import options
from cgi_rig.cli.output import list_invalid, print_json, results
from cgi_rig.errors import InputError


def import_(
    readings: Annotated[
        Path, typer.Argument(metavar="READINGS", help="A text, .npy, .npz or .mat file.")
    ],
    run: options.NewRun,
    patterns: options.PatternsName,
    size: options.Size = None,
    pairs: options.Pairs = False,
    order: options.Order = None,
    grain: options.Grain = None,
    dither: options.Dither = False,
    seed: options.Seed = None,
    readings_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which array in the file holds the readings.")
    ] = None,
    patterns_variable: options.PatternsVariable = None,
) -> None:
    """Make a run file from readings that were taken without cgi-rig."""
    from cgi_rig.patterns import BASES
    from cgi_rig.store.arrays import load_readings
    from cgi_rig.store.importing import import_run
    from cgi_rig.store.writer import refuse_existing

    refuse_existing(run)
    values = load_readings(readings, pairs=pairs, variable=readings_variable)
    if pairs and len(values) % 2:
        raise InputError(
            f"{readings} has {len(values)} readings, but --pairs needs an even number: "
            "check its first and last values."
        )
    count = None if options.is_file_name(patterns) else len(values) // (1 + pairs)
    family = {"order": order, "grain_px": grain, "dither": dither, "seed": seed}
    stack = options.choose_patterns(patterns, size, count, patterns_variable, None, family)
    height, width = stack.image_shape
    if stack.family in BASES and len(stack) > height * width:
        raise InputError(
            f"{readings} has readings for {len(stack)} patterns, but there are {height * width} "
            f"{stack.family} patterns of {height}×{width}: check --size"
            f"{'' if pairs else ', or add --pairs if each was followed by its inverse'}."
        )
    summary = import_run(run, stack, values, pairs=pairs, origin=readings.name).summary()
    results.print(
        f"Stored {summary['valid_readings']} valid readings of {height}×{width} in {run}."
    )
    list_invalid(summary["invalid_readings"])


def info(
    run: options.OldRun,
    as_json: options.Json = False,
) -> None:
    """Say what a run file holds."""
    from cgi_rig.store import open_run

    summary = open_run(run).summary()
    if as_json:
        print_json(summary)
        return
    for name, value in summary.items():
        if value is not None:
            results.print(f"{name.replace('_', ' '):<21}{_in_words(value)}")


def _in_words(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.1f}"
        case list():
            return "×".join(map(str, value))
        case dict():
            return ", ".join(f"{number} ({reason})" for reason, number in value.items()) or "0"
    return str(value)
