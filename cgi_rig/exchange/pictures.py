"""Reading pictures: to train on, or as patterns."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from natsort import natsorted, ns
from PIL import Image

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array


def files_in(folder: Path) -> list[Path]:
    """A folder's pictures in natural order, in which 2 comes before 10."""
    kinds = Image.registered_extensions().items()
    readable = {suffix for suffix, kind in kinds if kind in Image.OPEN} - {".h5", ".hdf"}
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in readable]
    if not files:
        raise InputError(f"The folder {folder} holds no pictures: check the path.")
    return natsorted(files, key=lambda file: file.stem, alg=ns.IGNORECASE)


def read_picture(path: Path) -> Array:
    """In grey, at its own depth."""
    with _opened(path) as picture:
        return np.asarray(picture if picture.mode[0] in "IF" else picture.convert("L"))


def load_pictures(paths: Iterable[Path], short_side: int) -> list[Array]:
    """The pictures named, and those in the folders named, in grey and no larger than asked."""
    files = [file for path in paths for file in (files_in(path) if path.is_dir() else [path])]
    return [_load(file, short_side) for file in files]


def shrink(picture: Image.Image, short_side: int) -> Array:
    scale = min(1, short_side / min(picture.size))
    width, height = (round(side * scale) for side in picture.size)
    return np.asarray(picture.convert("F").resize((width, height), Image.Resampling.BOX))


def _load(path: Path, short_side: int) -> Array:
    with _opened(path) as picture:
        values = shrink(picture, short_side)
    if not np.isfinite(values).all():
        raise InputError(f"The picture {path} holds NaN or infinity: mend it, or leave it out.")
    return values


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as picture:
            yield picture
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as a picture ({error}): leave it out.") from error
