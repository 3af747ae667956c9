"""Limits on size, checked before memory is taken."""

from cgi_rig.errors import InputError

MAX_SIDE = 2048
MAX_READINGS = 10_000_000
MAX_CHANNELS = 16_384
MAX_NOTE_CHARACTERS = 100_000
MAX_PATTERN_BYTES = 8 << 30
MAX_MATRIX_BYTES = 4 << 30
MAX_DESIGN_VALUES = 1 << 28  # 8 bytes each
MAX_FILM_PIXELS = 1 << 28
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


def check_channels(count: int) -> None:
    if count > MAX_CHANNELS:
        raise InputError(f"{count:,} channels is over the limit of {MAX_CHANNELS:,}: bin them.")


def check_notes(characters: int) -> None:
    if characters > MAX_NOTE_CHARACTERS:
        raise InputError(
            f"The notes have {characters:,} characters, and the limit is {MAX_NOTE_CHARACTERS:,}: "
            "keep the long ones in a file, and note its name."
        )


def check_pattern_bytes(size_bytes: int) -> None:
    if size_bytes > MAX_PATTERN_BYTES:
        raise InputError(
            f"These patterns would take {size_bytes / 2**30:.0f} GiB to solve with, and the limit "
            f"is {MAX_PATTERN_BYTES >> 30} GiB: use fewer or smaller ones, or the walsh or fourier "
            "family, which take no room."
        )


def check_stored_readings(count: int) -> None:
    """Invalid ones come on top of those that were asked for."""
    if count > 3 * MAX_READINGS:
        raise InputError(f"The run claims {count:,} readings, more than any has: it is damaged.")


def check_design(count: int, pixels: int) -> None:
    if count * pixels > MAX_DESIGN_VALUES:
        raise InputError(
            f"At most {MAX_DESIGN_VALUES // pixels:,} patterns of this size can be designed, not "
            f"{count:,}: use fewer or smaller ones, or the walsh family."
        )


def check_film(frames: int, pixels: int) -> None:
    if frames * pixels > MAX_FILM_PIXELS:
        raise InputError(
            f"One file takes {MAX_FILM_PIXELS // pixels:,} frames of this size, not {frames:,}: "
            "raise --step."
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
