"""Twenty-four binary patterns in the bits of one colour frame."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cgi_drivers.protocols import Frame

PLANES = 24
NAMES = tuple(f"{colour}{bit}" for colour in "RGB" for bit in range(8))


def parse_order(text: str) -> tuple[int, ...]:
    """Positions in `NAMES`, in the order shown, from colours ("GRB") or planes ("G7 G6 …")."""
    names = [
        f"{colour}{bit}"
        for colour, given in re.findall(r"([A-Z])(\d*)", text.upper())
        for bit in ([given] if given else range(8))
    ]
    if sorted(names) != sorted(NAMES):
        raise ValueError('write the colours in order, as "GRB", or all 24 planes, as "G7 G6 …"')
    return tuple(NAMES.index(name) for name in names)


def order_text(order: Sequence[int]) -> str:
    colours = "".join(NAMES[plane][0] for plane in order[::8])
    short = len(set(colours)) == 3 and parse_order(colours) == tuple(order)
    return colours if short else " ".join(NAMES[plane] for plane in order)


def pack(patterns: NDArray[np.uint8], order: Sequence[int]) -> Frame:
    """The frame that shows (24, H, W) patterns of 0 and 1, one after another."""
    colours = np.zeros((3, *patterns.shape[1:]), dtype=np.uint8)
    for pattern, plane in zip(patterns, order, strict=True):
        colours[plane // 8] += pattern * np.uint8(1 << plane % 8)
    return np.moveaxis(colours, 0, -1)
