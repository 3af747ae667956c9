"""`cgi-rig train`."""

from pathlib import Path
from typing import Annotated

import typer

from cgi_rig.cli.output import progress_bar, results


def train(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGES...", help="Pictures, or folders of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="DICTIONARY", help="The file to create.")],
    size: Annotated[
        int,
        typer.Option(min=8, help="Shrink each picture's short side to that of your images."),
    ] = 64,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the patches.")] = 0,
) -> None:
    """Learn a dictionary for the vmp solver from pictures like your samples."""
    import numpy as np

    from cgi_rig.errors import InputError
    from cgi_rig.exchange.pictures import load_pictures
    from cgi_rig.solvers.priors.ksvd import learn_dictionary

    if out.exists():
        raise InputError(f"{out} already exists: use another name, or remove it first.")
    with progress_bar("Learning the dictionary") as on_progress:
        pictures = load_pictures(images, size)
        dictionary = learn_dictionary(pictures, seed=seed, on_progress=on_progress)
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("xb") as file:
        np.save(file, dictionary)
    results.print(f"Saved {out}, learned from {len(pictures)} pictures.")
    results.print(
        f"Use it with: cgi-rig reconstruct RUN.cgirun --solver vmp --dictionary {out} ..."
    )
