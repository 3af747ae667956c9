"""The objects on the simulated bench, and how the optics put them on the pattern grid."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from cgi_drivers.placement import place
from cgi_drivers.protocols import Box, DeviceError
from cgi_drivers.settings import ScreenSettings
from cgi_drivers.simulated.settings import SimulatorSettings

_SIDE = 512


def _double_slit(pen: ImageDraw.ImageDraw) -> None:
    for left in (176, 288):
        pen.rectangle((left, 96, left + 47, 415), fill=255)


def _letter(pen: ImageDraw.ImageDraw) -> None:
    """A G, which has no symmetry, so that a flipped image shows."""
    pen.arc((88, 88, 424, 424), start=0, end=315, fill=255, width=64)
    pen.rectangle((264, 232, 423, 287), fill=255)


def _chart(pen: ImageDraw.ImageDraw) -> None:
    """Groups of three bars, upright and level, growing finer."""
    for left, top, bar in (
        (32, 32, 32),
        (32, 240, 24),
        (32, 400, 16),
        (272, 400, 12),
        (384, 272, 8),
    ):
        for start in (0, 2 * bar, 4 * bar):
            pen.rectangle((left + start, top, left + start + bar - 1, top + 5 * bar - 1), fill=255)
            pen.rectangle(
                (left + 6 * bar, top + start, left + 11 * bar - 1, top + start + bar - 1), fill=255
            )
    pen.rectangle((416, 32, 479, 95), fill=255)
    pen.ellipse((416, 128, 479, 191), fill=150)


def _cells(pen: ImageDraw.ImageDraw) -> None:
    """Red cells, pale in the middle, and one white cell with a dark nucleus, in bright field."""

    def disc(x: int, y: int, radius: int, level: int) -> None:
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=level)

    pen.rectangle((0, 0, _SIDE, _SIDE), fill=235)
    for x, y, radius in (
        *((84, 92, 58), (236, 62, 52), (424, 104, 60), (76, 262, 54)),
        *((452, 280, 50), (124, 428, 60), (282, 446, 50), (430, 436, 54)),
    ):
        disc(x, y, radius, 85)
        disc(x + 2, y - 2, radius * 2 // 5, 160)
    disc(268, 244, 92, 150)
    for x, y in ((236, 222), (292, 216), (286, 280)):
        disc(x, y, 34, 25)


SCENES: dict[str, Callable[[ImageDraw.ImageDraw], None]] = {
    "double-slit": _double_slit,
    "letter": _letter,
    "chart": _chart,
    "cells": _cells,
    "empty": lambda pen: pen.rectangle((0, 0, _SIDE, _SIDE), fill=255),
}


def built_in_name(scene: str) -> str | None:
    name = "-".join(scene.lower().replace("_", " ").split()).removeprefix("resolution-")
    return name if name in SCENES else None


def load_scene(scene: str) -> Image.Image:
    """A built-in scene or an image file, in grey."""
    if name := built_in_name(scene):
        picture = Image.new("L", (_SIDE, _SIDE))
        SCENES[name](ImageDraw.Draw(picture))
        return picture.convert("F")
    try:
        with Image.open(scene) as opened:
            return opened.convert("F")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DeviceError(
            f"The scene {scene!r} is neither built in ({', '.join(SCENES)}) nor an image that can "
            f"be read ({error}): correct `scene` under [simulator]."
        ) from error


def on_pattern_grid(
    scene: Image.Image, shape: tuple[int, int], box: Box, settings: SimulatorSettings
) -> NDArray[np.float64]:
    """What each pattern pixel lights, from 0 to 1, after misregistration and blur."""
    if settings.object_region:
        left, top, width, height = settings.object_region
        lit = Image.new("F", (box.width, box.height))
        lit.paste(
            scene.resize((width, height), Image.Resampling.BOX), (left - box.left, top - box.top)
        )
        scene = lit
    values = np.asarray(scene.resize(shape[::-1], Image.Resampling.BOX), dtype=np.float64)
    angle = np.radians(settings.rotation_deg)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = (np.array(shape) - 1) / 2
    offset = centre - turn @ (centre + settings.shift_px)
    values = ndimage.affine_transform(values, turn, offset, order=1, mode="nearest")
    values = np.maximum(ndimage.gaussian_filter(values, settings.blur_px, mode="nearest"), 0)
    values *= 1 - settings.vignetting * _off_centre(shape, box, settings)
    return np.asarray(values / (values.max() or 1.0))


def _off_centre(
    shape: tuple[int, int], box: Box, settings: SimulatorSettings
) -> NDArray[np.float64]:
    """Each pattern pixel's squared distance from the screen's centre, which is 1 at a corner."""
    width, height = settings.screen_px
    down, across = ((np.arange(side) + 0.5) / side for side in shape)
    down, across = (
        box.top + box.height * down - height / 2,
        box.left + box.width * across - width / 2,
    )
    return np.asarray(4 * np.add.outer(down**2, across**2) / (width**2 + height**2)).clip(max=1)


def frame_box(shape: tuple[int, int], projector: ScreenSettings, bench: SimulatorSettings) -> Box:
    """Where frames land. Unless an object has a place, the screen grows to hold any size."""
    width, height = bench.screen_px
    if not bench.object_region:
        width, height = max(width, shape[1]), max(height, shape[0] * projector.pixel_aspect)
    return place(shape, Box(0, 0, width, height), projector, patch=False)
