"""Finding the patterns in somebody's file or folder."""

import math
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from cgi_rig import limits
from cgi_rig.arguments import image_shape
from cgi_rig.errors import InputError, look_up
from cgi_rig.exchange import containers, pictures
from cgi_rig.exchange.text import read_table
from cgi_rig.patterns import Patterns, as_patterns
from cgi_rig.patterns.source import Array, Shape

_LAYOUTS = {"count-first": True, "count-last": False}
_NEAR = 8  # a count of readings may be off by a few


def load_patterns(
    path: str | PathLike[str],
    shape: int | Shape | None = None,
    *,
    variable: str | None = None,
    layout: str | None = None,
    readings: int | None = None,
) -> Patterns:
    """A stack from an array, a TIFF stack or a folder of pictures, with 255 taken as fully on.

    An array is (count, H, W) or (H, W, count), or has a flat pattern in each row or column. Its
    `layout` is told from the `shape` and the number of `readings`, where those are known.
    """
    shape = None if shape is None else image_shape(shape)
    if (path := Path(path)).is_dir():
        values = _from_folder(path, shape)
    else:
        containers.check_file(path)
        if containers.is_container(path):
            values = containers.choose(path, "patterns", variable, _could_be_patterns)
        else:
            values = read_table(path, two_columns_possible=False)
        if path.suffix.lower() in (".tif", ".tiff"):
            values = _shrunk(
                path, values[..., :3].max(axis=3) if values.ndim == 4 else values, shape
            )
        else:
            values = _stacked(path, values, shape, layout, readings)
    stack = as_patterns(values)
    white = 65535 if values.dtype == np.uint16 and stack.on > 255 else 255
    if stack.off == 0 and white / 2 < stack.on <= white:
        return replace(stack, on=stack.on / white)
    return stack


def _could_be_patterns(entry: containers.Entry) -> bool:
    return len(entry.shape) == 3 or (len(entry.shape) == 2 and min(entry.shape) > 3)


def _stacked(
    path: Path, values: Array, shape: Shape | None, layout: str | None, readings: int | None
) -> Array:
    values = np.squeeze(values) if values.ndim > 3 else values
    if values.ndim not in (2, 3):
        raise InputError(
            f"The patterns in {path} have shape {values.shape}: give them two or three axes."
        )
    ways = {True: values, False: np.moveaxis(values, -1, 0)}
    if layout:
        del ways[not look_up("layout", layout, _LAYOUTS)]
    stacks = [stack for way in ways.values() if (stack := _as_images(way, shape)) is not None]
    if not stacks:
        raise InputError(
            f"The patterns in {path} have shape {values.shape}, which does not fit "
            f"{'{}×{}'.format(*shape) if shape else 'square patterns'}: give their size as --size "
            "HxW."
        )

    def matches(stack: Array) -> bool:
        return any(abs(len(stack) * each - (readings or 0)) <= _NEAR for each in (1, 2))

    stacks = [stack for stack in stacks if readings and matches(stack)] or stacks
    stacks = [stack for stack in stacks if len(stack) == readings] or stacks
    if values.ndim == 3:
        stacks = [stack for stack in stacks if stack.shape[1] == stack.shape[2]] or stacks
    # Patterns that are yet to be shown cannot be mispaired, so NumPy's habit may decide.
    if (
        len(stacks) > 1
        and (readings or path.suffix.lower() == ".mat")
        and not np.array_equal(stacks[0], stacks[1])
    ):
        first, last = ("{} patterns of {}×{}".format(*stack.shape) for stack in stacks)
        raise InputError(
            f"The array of shape {values.shape} in {path} could be {first} along its first axis, "
            f"or {last} along its last: choose with --layout count-first or --layout count-last."
        )
    return stacks[0]


def _as_images(values: Array, shape: Shape | None) -> Array | None:
    if values.ndim == 3:
        return values if shape in (None, values.shape[1:]) else None
    height, width = shape or (math.isqrt(values.shape[1]),) * 2
    return values.reshape(-1, height, width) if height * width == values.shape[1] else None


def _from_folder(folder: Path, shape: Shape | None) -> Array:
    files = pictures.files_in(folder)
    first = _shrunk(files[0], pictures.read_picture(files[0])[None], shape)[0]
    limits.check_count(len(files))
    limits.check_pattern_bytes(len(files) * first.nbytes)
    values = np.empty((len(files), *first.shape), first.dtype)
    for row, file in zip(values, files, strict=True):
        pattern = _shrunk(file, pictures.read_picture(file)[None], shape)[0]
        if (pattern.shape, pattern.dtype) != (first.shape, first.dtype):
            raise InputError(
                f"{file} differs from {files[0].name} in size or depth: keep only the patterns in "
                "that folder."
            )
        row[:] = pattern
    return values


def _shrunk(path: Path, values: Array, shape: Shape | None) -> Array:
    """Pictures for a projector are often enlarged by a whole number."""
    if shape is None or values.shape[1:] == shape:
        return values
    (down, left_below), (across, left_beside) = map(divmod, values.shape[1:], shape, strict=True)
    if not (left_below or left_beside):
        blocks = values.reshape(len(values), shape[0], down, shape[1], across)
        if np.all(blocks == blocks[:, :, :1, :, :1]):
            return blocks[:, :, 0, :, 0]
    raise InputError(
        f"The patterns in {path} are {values.shape[1]}×{values.shape[2]}, and no plain enlargement "
        f"of {shape[0]}×{shape[1]}: correct --size, or leave it out."
    )
