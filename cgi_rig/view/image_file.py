"""Saving an image."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array


def grey_range(image: Array) -> tuple[float, float]:
    """What to show as black and as white. A few stray pixels do not set it."""
    low, high = np.quantile(image, [0.002, 0.998])
    if high - low < 0.1 * np.ptp(image):  # those few pixels are all that there is to see
        low, high = image.min(), image.max()
    return float(low), float(high)


def to_greys(image: Array) -> Array:
    low, high = grey_range(image)
    return np.asarray(np.rint(255 * np.clip((image - low) / ((high - low) or 1), 0, 1)), np.uint8)


def _save_array(path: Path, image: Array) -> None:
    with path.open("wb") as file:
        np.save(file, image)


def _save_tiff(path: Path, image: Array) -> None:
    Image.fromarray(image.astype(np.float32)).save(path)


_WRITERS: dict[str, Callable[[Path, Array], None]] = {
    ".npy": _save_array,
    ".png": lambda path, image: Image.fromarray(to_greys(image)).save(path),
    ".tif": _save_tiff,
    ".tiff": _save_tiff,
}


def check_image_path(path: Path, *inputs: Path | None) -> None:
    """Refuse an unknown format, and a name that one of the command's other files has."""
    for other in filter(None, inputs):
        both_exist = path.exists() and other.exists()
        if path.samefile(other) if both_exist else path.resolve() == other.resolve():
            raise InputError(f"The image would overwrite {other}: give it another name.")
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot save an image as {path}: end it in {', '.join(_WRITERS)}.")


def save_image(path: Path, image: Array) -> None:
    """NPY and TIFF keep the values; PNG is stretched to 8 bits."""
    check_image_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _WRITERS[path.suffix.lower()](path, image)
