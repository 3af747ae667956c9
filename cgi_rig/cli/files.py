"""`cgi-rig import`, `export`, `rederive` and `info`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cgi_rig.cli import options
from cgi_rig.cli.output import errors, list_invalid, print_json, progress_bar, results
from cgi_rig.errors import InputError

if TYPE_CHECKING:
    from cgi_rig.store import Run

_CHECKED = 4096


def import_(
    readings: Annotated[
        Path, typer.Argument(metavar="READINGS", help="A text, .npy, .npz, .mat or HDF5 file.")
    ],
    run: options.NewRun,
    patterns: options.MaybePatternsName = None,
    size: options.Size = None,
    pairs: options.Pairs = False,
    order: options.Order = None,
    grain: options.Grain = None,
    dither: options.Dither = False,
    seed: options.Seed = None,
    column: Annotated[
        str | None, typer.Option(metavar="N[,N]", help="The readings' column, or a pair's two.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="comma|point", help="If a text file leaves that open.")
    ] = None,
    shift: Annotated[
        int | None,
        typer.Option(help="By how many places the readings run late.", show_default="found"),
    ] = None,
    readings_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which array in the file holds the readings.")
    ] = None,
    patterns_variable: options.PatternsVariable = None,
    layout: options.Layout = None,
    notes: options.Notes = None,
) -> None:
    """Make a run file from readings that were taken without cgi-rig, or from an export."""
    from cgi_rig.exchange.arrays import load_readings
    from cgi_rig.exchange.importing import MAX_SHIFT, import_run
    from cgi_rig.exchange.restoring import is_export, restore
    from cgi_rig.patterns import BASES
    from cgi_rig.reconstruction import reconstruct
    from cgi_rig.solvers.model.problem import MIN_READINGS
    from cgi_rig.store.writer import refuse_existing

    refuse_existing(run)
    noted = options.parse_notes(notes)
    if not (readings_variable or column) and is_export(readings):
        if (patterns and Path(patterns) != readings) or size or pairs or shift:
            errors.print(f"{readings} is an export, so it needs no options.", style="yellow")
        _stored(restore(readings, run, notes=noted), run)
        return
    if patterns is None:
        raise InputError(f"{readings} needs its patterns: give --patterns, as a family or a file.")
    values = load_readings(
        readings, pairs=pairs, variable=readings_variable, column=column, decimal=decimal
    )
    count = None if options.is_file_name(patterns) else max(1, len(values) // (1 + pairs))
    family = {"order": order, "grain_px": grain, "dither": dither, "seed": seed}
    stack = options.choose_patterns(
        patterns, size, count, patterns_variable, layout, family, len(values)
    )
    height, width = stack.image_shape
    if stack.family in BASES:
        if len(stack) > height * width + min(MAX_SHIFT, height * width // 8):
            raise InputError(
                f"{readings} has readings for {len(stack)} patterns, but there are "
                f"{height * width} {stack.family} patterns of {height}×{width}: check --size"
                f"{'' if pairs else ', or add --pairs if each was followed by its inverse'}."
            )
        stack = stack.select(slice(height * width))
    with progress_bar("Checking the readings against their patterns"):
        imported = import_run(
            run, stack, values, pairs=pairs, shift=shift, origin=readings.name, notes=noted
        )
        valid = int(imported.valid.sum())
        checked = valid > MIN_READINGS and reconstruct(imported, first=min(valid, _CHECKED))
        blind = checked and checked.has_image is False
    _stored(imported, run)
    if blind:
        errors.print(
            "These readings predict each other no better than by chance: check the patterns, "
            "their size, order and seed, and --pairs.",
            style="yellow",
        )


def export(
    run: options.OldRun,
    out: Annotated[
        Path,
        typer.Argument(
            metavar="OUT", help="Readings as .npz, .mat, .h5 or .csv; or images as .tiff or .gif."
        ),
    ],
    solver: Annotated[str, typer.Option(metavar="NAME", help="For images.")] = "learned",
    step: Annotated[
        int | None, typer.Option(metavar="N", help="For images: one every N readings.")
    ] = None,
) -> None:
    """Write a run's readings and patterns for other programs, or its images as a film."""
    from cgi_rig.exchange import exporting
    from cgi_rig.store import open_run
    from cgi_rig.view import film

    opened = open_run(run)
    if out.suffix.lower() in film.FILM_SUFFIXES:
        with progress_bar("Solving the frames") as on_progress:
            count = film.export_film(opened, out, solver, step, on_progress)
        results.print(f"Saved {count} frames as {out}.")
        return
    with progress_bar("Exporting"):
        exporting.export(opened, out)
    results.print(f"Saved {len(opened)} readings, {opened.valid.sum()} of them valid, as {out}.")


def rederive(
    run: options.OldRun,
    new: Annotated[Path, typer.Argument(metavar="NEW.cgirun", help="The run file to create.")],
    settling_us: Annotated[
        float | None, typer.Option(help="The detector's settling time.", show_default="the run's")
    ] = None,
    reference: Annotated[bool, typer.Option(help="Divide by the reference diode, if any.")] = True,
) -> None:
    """Derive the buckets again from a run's raw trace, into a new run."""
    from cgi_rig.acquisition import rederive as again

    with progress_bar("Reading the trace") as on_progress:
        derived = again.rederive(
            run, new, settling_us=settling_us, reference=reference, on_progress=on_progress
        )
    _stored(derived, new)


def info(run: options.OldRun, as_json: options.Json = False) -> None:
    """Say what a run file holds."""
    from cgi_rig.store import open_run

    summary = open_run(run).summary()
    if as_json:
        print_json(summary)
        return
    notes = summary.pop("notes")
    for name, value in summary.items():
        if value is not None:
            results.print(f"{name.replace('_', ' '):<21}{_in_words(value)}")
    for name, value in notes.items():
        results.print(f"{'note':<21}{name} = {value}")


def _stored(run: Run, path: Path) -> None:
    summary = run.summary()
    results.print(
        f"Stored {summary['valid_readings']} valid readings of {_in_words(summary['shape'])} in "
        f"{path}."
    )
    list_invalid(summary["invalid_readings"])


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
