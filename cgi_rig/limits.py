"""Limits on size, checked before memory is taken."""

from cgi_rig.errors import InputError

MAX_SIDE = 2048
MAX_READINGS = 10_000_000
MAX_PATTERN_BYTES = 8 << 30
MAX_MATRIX_BYTES = 4 << 30
MAX_JOBS = 200_000
MAX_ARRAY_BYTES = 8 << 30
MAX_TEXT_BYTES = 256 << 20


def check_image_shape(shape: tuple[int, int]) -> None:
    if not all(1 <= side <= MAX_SIDE for side in shape):
        raise InputError(
            f"An image of {shape[0]}×{shape[1]} pixels is out of range: "
            f"each side must be 1 to {MAX_SIDE}."
        )


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_READINGS:
        raise InputError(f"{count:,} readings is out of range: use 1 to {MAX_READINGS:,}.")


def check_pattern_bytes(size_bytes: int) -> None:
    if size_bytes > MAX_PATTERN_BYTES:
        raise InputError(
            f"These patterns would take {size_bytes / 2**30:.0f} GiB to solve with, and the limit "
            f"is {MAX_PATTERN_BYTES >> 30} GiB: use fewer or smaller ones, or the walsh or fourier "
            "family, which take no room."
        )


def check_jobs(count: int) -> None:
    if count > MAX_JOBS:
        raise InputError(
            f"The plan makes {count:,} jobs, and the limit is {MAX_JOBS:,}: split it into several."
        )


def check_matrix_bytes(size_bytes: int) -> None:
    if size_bytes > MAX_MATRIX_BYTES:
        raise InputError(
            f"As a full matrix these patterns would take {size_bytes / 2**30:.1f} GiB, and the "
            f"limit is {MAX_MATRIX_BYTES >> 30} GiB: use fewer or smaller ones, or a solver that "
            "needs no matrix, such as learned, vmp or tv."
        )
