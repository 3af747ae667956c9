"""`cgi-rig reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from cgi_rig.cli import options
from cgi_rig.cli.output import progress_bar, results


def reconstruct(
    run: options.OldRun,
    out: Annotated[Path, typer.Option(metavar="IMAGE", help="An .npy, .png or .tiff file.")],
    solver: Annotated[str | None, typer.Option(metavar="NAME", help="vmp or correlation.")] = None,
    first: Annotated[
        int | None, typer.Option(metavar="N", help="Use only the first N valid readings.")
    ] = None,
    dictionary: Annotated[
        Path | None, typer.Option(help="For vmp: a dictionary made by `cgi-rig train`.")
    ] = None,
) -> None:
    """Make an image from a run's valid readings."""
    from cgi_rig import reconstruction
    from cgi_rig.solvers import DEFAULT_SOLVER
    from cgi_rig.store import open_run
    from cgi_rig.store.arrays import load_dictionary
    from cgi_rig.view.image_file import check_image_path, save_image

    check_image_path(out, run, dictionary)
    opened, solver = open_run(run), solver or DEFAULT_SOLVER
    chosen = {"dictionary": load_dictionary(dictionary)} if dictionary else {}
    with progress_bar("Reconstructing") as on_progress:
        result = reconstruction.reconstruct(
            opened, None, solver, noise=None, first=first, on_progress=on_progress, **chosen
        )
    save_image(out, result.image)

    height, width = result.image.shape
    noise = "" if result.noise_std is None else f" The noise of a bucket is {result.noise_std:.2g}."
    results.print(
        f"Saved {out}: {height}×{width} from {result.readings} readings by {solver}.{noise}"
    )
    for note in result.notes:
        results.print(note)
