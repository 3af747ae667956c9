"""Reading pictures to train on."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array


def load_pictures(paths: Iterable[Path], short_side: int) -> list[Array]:
    """The pictures named, and those in the folders named, in grey and no larger than asked."""
    readable = {
        suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN
    }
    pictures = []
    for path in paths:
        inside = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in readable)
        if path.is_dir() and not inside:
            raise InputError(f"The folder {path} holds no pictures: check the path.")
        pictures += [_load(file, short_side) for file in inside or [path]]
    return pictures


def shrink(picture: Image.Image, short_side: int) -> Array:
    scale = min(1, short_side / min(picture.size))
    width, height = (round(side * scale) for side in picture.size)
    return np.asarray(picture.convert("F").resize((width, height), Image.Resampling.BOX))


def _load(path: Path, short_side: int) -> Array:
    try:
        with Image.open(path) as picture:
            values = shrink(picture, short_side)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as a picture ({error}): leave it out.") from error
    if not np.isfinite(values).all():
        raise InputError(f"The picture {path} holds NaN or infinity: mend it, or leave it out.")
    return values
