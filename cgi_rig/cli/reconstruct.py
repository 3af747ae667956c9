"""`cgi-rig reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from cgi_rig.cli import options, verdict
from cgi_rig.cli.output import progress_bar, results
from cgi_rig.errors import InputError


def reconstruct(
    run: options.OldRun,
    out: Annotated[Path, typer.Option(metavar="IMAGE", help="An .npy, .png or .tiff file.")],
    solver: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=options.SOLVER_NAMES, show_default="learned"),
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An option of the solver; may be repeated."),
    ] = None,
    std: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Also save each pixel's standard error.")
    ] = None,
    lit: Annotated[
        Path | None,
        typer.Option(
            metavar="IMAGE", help="For gibbs and cluss: each pixel's chance of being lit."
        ),
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Also draw the image beside its errors.")
    ] = None,
    first: Annotated[
        int | None, typer.Option(metavar="N", help="Use only the first N valid readings.")
    ] = None,
    dictionary: Annotated[
        Path | None, typer.Option(help="For vmp: a dictionary made by `cgi-rig train`.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Save the picture even if the readings carry no image.")
    ] = False,
) -> None:
    """Make an image from a run's valid readings."""
    from cgi_rig import reconstruction
    from cgi_rig.exchange.arrays import load_dictionary
    from cgi_rig.plugins import name_of
    from cgi_rig.solvers import DEFAULT_SOLVER, SOLVERS, make_solver
    from cgi_rig.store import open_run
    from cgi_rig.view.image_file import check_image_path, save_image

    outputs = [path for path in (out, std, lit, figure) if path]
    for position, path in enumerate(outputs):
        check_image_path(path, run, dictionary, *outputs[:position])
    if figure and figure.suffix.lower() != ".png":
        raise InputError(f"Cannot draw a figure as {figure}: end it in .png.")
    opened, solver = open_run(run), solver or ("vmp" if dictionary else DEFAULT_SOLVER)
    own = name_of(solver) not in SOLVERS  # the names of its options are not ours to fold
    chosen = {
        (name if own else name.lower()).replace("-", "_"): value
        for name, value in options.parse_values("--option", option).items()
    }
    if dictionary:
        chosen["dictionary"] = load_dictionary(dictionary)
    method = make_solver(solver, **chosen)
    with progress_bar("Reconstructing") as on_progress:
        result = reconstruction.solve_run(opened, method, first, on_progress)
    if std and result.find_std is None:
        raise InputError(f"The {solver} solver gives no errors: leave out --std, or use learned.")
    if lit and result.lit_probability is None:
        raise InputError(f"The {solver} solver has no lit pixels: leave out --lit, or use gibbs.")
    with progress_bar("Checking it on readings left out"):
        found = result.verdict()
    verdict.report(found, refuse_no_image=not force)

    save_image(out, result.image)
    height, width = result.image.shape
    results.print(f"Saved {out}: {height}×{width} from {result.readings} readings by {solver}.")
    if lit and result.lit_probability is not None:
        save_image(lit, result.lit_probability)
    if std or figure:
        with progress_bar("Finding the errors"):
            errors = result.std
        if std and errors is not None:
            save_image(std, errors)
        if figure:
            from cgi_rig.view.figure import save_result_figure

            save_result_figure(figure, result, solver)
    if outputs[1:]:
        results.print(f"Saved {' and '.join(map(str, outputs[1:]))}.")
