"""`cgi-rig init`."""

from pathlib import Path
from typing import Annotated

import typer

from cgi_rig.cli.output import results


def init(
    rig: Annotated[Path, typer.Argument(help="The rig file to create.")] = Path("rig.toml"),
) -> None:
    """Write a commented rig file, with the screens and cards found in this computer."""
    from cgi_rig.rig.starter import write_starter_rig

    for line in write_starter_rig(rig):
        results.print(line)
