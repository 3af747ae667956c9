"""Saving a run's images one after another."""

from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.exchange.exporting import new_file
from cgi_rig.plugins import Part
from cgi_rig.reconstruction import frame_ends, frames
from cgi_rig.solvers import DEFAULT_SOLVER, OnProgress, unwatched
from cgi_rig.store import Run
from cgi_rig.view.image_file import to_greys

FILM_SUFFIXES = (".tif", ".tiff", ".gif")
_GIF_SIDE = 256
_GIF_MS = (40, 500)


def export_film(
    run: Run,
    path: str | PathLike[str],
    solver: Part = DEFAULT_SOLVER,
    step: int | None = None,
    on_progress: OnProgress = unwatched,
) -> int:
    """Returns the number of frames.

    A TIFF stack keeps the values. A GIF is enlarged, and has one grey scale for all its frames.
    """
    import tifffile

    path, ends, shape = Path(path), frame_ends(run, step), run.patterns.image_shape
    if path.suffix.lower() not in FILM_SUFFIXES:
        raise InputError(f"Cannot save a film as {path}: end it in .tiff or .gif.")
    if not ends:
        raise InputError(f"{run.path} has too few valid readings for an image.")
    scale = max(1, _GIF_SIDE // max(shape)) if (gif := path.suffix.lower() == ".gif") else 1
    limits.check_film(len(ends), scale**2 * shape[0] * shape[1])
    frame_s = ends.step * (run.rig_seconds or 0) / int(run.valid.sum())
    with new_file(path) as draft:
        stack = np.empty((len(ends), *shape), dtype=np.float32)
        for number, image in enumerate(frames(run, solver, step)):
            stack[number] = image
            on_progress((number + 1) / len(ends))
        if gif:
            first, *rest = (
                Image.fromarray(f.repeat(scale, 0).repeat(scale, 1)) for f in to_greys(stack)
            )
            duration = int(np.clip(1000 * frame_s, *_GIF_MS))
            first.save(draft, save_all=True, append_images=rest, duration=duration, loop=0)
        else:
            tifffile.imwrite(
                draft, stack, imagej=True, metadata={"axes": "TYX", "finterval": frame_s}
            )
    return len(ends)
