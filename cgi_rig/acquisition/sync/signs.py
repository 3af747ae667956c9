"""The marks that a skipped and a repeated frame leave in a block whose length is right.

Between the two slips every frame is one place off. That moves any check frame there and spoils the
sums of the pairs there, and the repeat itself gives two equal neighbours.
"""

import numpy as np

from cgi_calibration.signal import Array
from cgi_rig.acquisition.schedule import BLACK, Block

_BLACK_SIGMAS = 6.0
_EQUAL_SIGMAS = 3.5
_SUM_SIGMAS = 4.0
_LEAK = 0.003  # of a frame's light into its neighbours, through timing error and settling
_GREY_SUM_SLACK = 0.01
_PAIRS_FOR_MEDIAN = 5


def black_limit(block: Block, buckets: Array, noise: Array) -> float:
    """The highest bucket that still passes for a black frame."""
    typical = float(np.median(np.abs(buckets[block.places])))
    return max(_BLACK_SIGMAS * float(noise.min()), 0.25 * typical)


def check_frame_moved(block: Block, buckets: Array, noise: Array) -> bool:
    limit = black_limit(block, buckets, noise) + leak(buckets)
    moved = (buckets > limit) & (block.slots == BLACK)
    return bool(moved[block.marker_frames : -block.marker_frames].any())


def read_as_black(block: Block, buckets: Array, noise: Array) -> Array:
    """Which patterns read as black. In a strict block no other can be out of place."""
    limit = _BLACK_SIGMAS * noise.min() + leak(buckets)
    return np.asarray((buckets <= limit)[block.places].any(axis=1))


def equal_to_a_neighbour(block: Block, buckets: Array, noise: Array) -> Array:
    # A repeat's two halves differ only by noise, and by what leaks in from their other sides.
    around = np.pad(buckets, 1, "edge")
    tolerance = _EQUAL_SIGMAS * np.hypot(noise[1:], noise[:-1])
    tolerance += _LEAK / 3 * (np.abs(around[:-3] - buckets[:-1]) + np.abs(around[3:] - buckets[1:]))
    equal = np.pad(np.abs(np.diff(buckets)) <= tolerance, 1)
    return np.asarray((equal[1:] | equal[:-1])[block.places].any(axis=1))


def wrong_pair_sum(block: Block, buckets: Array, noise: Array, white: float, binary: bool) -> Array:
    sums = buckets[block.places].sum(axis=1)
    usual = np.median(sums) if len(sums) >= _PAIRS_FOR_MEDIAN else white
    tolerance = _SUM_SIGMAS * np.linalg.norm(noise[block.places], axis=1)
    tolerance += leak(buckets)[block.places].sum(axis=1) + (
        0 if binary else _GREY_SUM_SLACK * white
    )
    return np.asarray(np.abs(sums - usual) > tolerance)


def leak(buckets: Array) -> Array:
    """The most that each frame's neighbours may have added to it or taken from it."""
    steps = np.pad(np.abs(np.diff(buckets)), 1)
    return np.asarray(_LEAK * (steps[1:] + steps[:-1]))
