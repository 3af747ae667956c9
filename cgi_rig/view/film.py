"""Saving a run's images one after another."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array
from cgi_rig.view.image_file import to_greys

FILM_SUFFIXES = (".tif", ".tiff", ".gif")
MAX_FILM_PIXELS = 1 << 28
_GIF_SIDE = 256
_GIF_MS = (40, 500)


def check_film_size(frames: int, pixels: int) -> None:
    if frames * max(pixels, _GIF_SIDE**2) > MAX_FILM_PIXELS:
        raise InputError(f"{frames:,} frames of this size are too many for one file: raise --step.")
    if not frames:
        raise InputError("The run has too few valid readings for a frame.")


def save_film(path: Path, frames: Iterable[Array], frame_s: float) -> None:
    """A TIFF stack keeps the values. A GIF is enlarged, and has one grey scale for all frames."""
    import tifffile

    stack = np.array([frame.astype(np.float32) for frame in frames])
    if path.suffix.lower() != ".gif":
        tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "TYX", "finterval": frame_s})
        return
    scale = max(1, _GIF_SIDE // max(stack.shape[1:]))
    first, *rest = (Image.fromarray(f.repeat(scale, 0).repeat(scale, 1)) for f in to_greys(stack))
    duration = int(np.clip(1000 * frame_s, *_GIF_MS))
    first.save(path, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
