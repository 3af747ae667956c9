"""Walsh-Hadamard patterns, their orders and their fast transform."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from cgi_rig.errors import InputError, look_up
from cgi_rig.patterns.source import Array, Rows, Shape

_RADIX = 32


@dataclass(frozen=True)
class Walsh:
    """Pattern k is row k of Sylvester's Hadamard matrix, laid out row by row, with −1 as 0."""

    shape: Shape
    binary = True

    def __post_init__(self) -> None:
        if not fits(self.shape):
            height, width = (1 << (side - 1).bit_length() for side in self.shape)
            raise InputError(
                f"Walsh patterns need sides that are powers of two, not "
                f"{self.shape[0]}×{self.shape[1]}: use {height}x{width}, or the fourier family."
            )

    def render(self, rows: Rows) -> Array:
        height, width = self.shape
        down = _parity(rows // width, height)
        across = _parity(rows % width, width)
        return np.equal(down[:, :, None], across[:, None, :]).view(np.uint8)

    def analyse(self, image: Array) -> Array:
        signed = _hadamard_transform(image.ravel())
        return np.asarray((signed + signed[0]) / 2)

    def synthesise(self, weights: Array) -> Array:
        return self.analyse(weights).reshape(self.shape)  # the matrix is symmetric

    def order(self, name: str) -> Rows:
        """All the pattern numbers, in the named order."""
        keys = look_up("Walsh order", name, ORDERS)(self.shape)
        return np.lexsort([key.ravel() for key in reversed(keys)]).astype(np.int64)

    def identify(self, bits: Array) -> Rows | None:
        """The numbers of (M, H, W) boolean patterns, if every one is a Walsh pattern."""
        flat = bits.reshape(len(bits), -1)
        powers = 1 << np.arange(flat.shape[1].bit_length() - 1, dtype=np.int64)
        rows: Rows = ~flat[:, powers] @ powers
        return rows if np.array_equal(self.render(rows), bits.view(np.uint8)) else None


def fits(shape: Shape) -> bool:
    return all(side.bit_count() == 1 for side in shape)


def _parity(rows: Array, length: int) -> Array:
    return np.asarray(np.bitwise_count(rows[:, None] & np.arange(length)) & 1)


@cache
def _hadamard_matrix(length: int) -> Array:
    return 1.0 - 2.0 * _parity(np.arange(length), length)


def _hadamard_transform(values: Array) -> Array:
    """The fast transform, with BLAS doing five of the butterfly stages at a time."""
    left = values.size
    while left > 1:
        radix = min(left, _RADIX)
        values = values.reshape(radix, -1).T @ _hadamard_matrix(radix)
        left //= radix
    return values.ravel()


def _sign_changes(length: int) -> Array:
    """The sequency of each row of the Hadamard matrix: its bits reversed, then Gray-decoded."""
    changes = np.zeros(1, dtype=np.int64)
    while len(changes) < length:
        changes = np.column_stack([changes, 2 * len(changes) - 1 - changes]).ravel()
    return changes


def _sequencies(shape: Shape) -> tuple[Array, ...]:
    return np.meshgrid(_sign_changes(shape[0]), _sign_changes(shape[1]), indexing="ij")


def _zigzag(shape: Shape) -> list[Array]:
    down, across = _sequencies(shape)
    return [down + across, np.where((down + across) % 2, down, across)]


def _cake_cutting(shape: Shape) -> list[Array]:
    down, across = _sequencies(shape)
    return [(down + 1) * (across + 1), down]


# Each order gives its sort keys, the most significant first.
ORDERS: dict[str, Callable[[Shape], list[Array]]] = {
    "zigzag": _zigzag,
    "sequency": lambda shape: [_sign_changes(shape[0] * shape[1])],
    "natural": lambda shape: [np.arange(shape[0] * shape[1])],
    "cake-cutting": _cake_cutting,
}
