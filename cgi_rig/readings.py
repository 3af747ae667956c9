"""What a solver is given: patterns and buckets, and never the truth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns, as_patterns
from cgi_rig.patterns.source import Array
from cgi_rig.patterns.stack import join, real_array


@dataclass(frozen=True, eq=False)
class Readings:
    """`buckets` has a row for each pattern and a column for each channel.

    `noise` is each bucket's standard deviation, and `times_s` when each row was taken, if known.
    Whether a row is the difference of a pair is stated by `patterns.paired`.
    """

    patterns: Patterns
    buckets: Array
    noise: Array | None = None
    times_s: Array | None = None

    @property
    def channels(self) -> int:
        return int(self.buckets.shape[1])

    def channel(self, number: int) -> Readings:
        noise = None if self.noise is None else self.noise[:, [number]]
        return replace(self, buckets=self.buckets[:, [number]], noise=noise)

    def __len__(self) -> int:
        return len(self.buckets)

    @property
    def moments(self) -> Array:
        """The times, or failing those the order."""
        known = self.times_s is not None and len(self) and np.ptp(self.times_s) > 0
        return np.asarray(self.times_s) if known else np.arange(len(self), dtype=np.float64)

    def select(self, key: Any) -> Readings:
        noise = None if self.noise is None else self.noise[key]
        return Readings(self.patterns.select(key), self.buckets[key], noise, self.moments[key])

    def then(self, later: Readings) -> Readings:
        if later.channels != self.channels:
            raise InputError(
                f"The new readings have {later.channels} channels, but the earlier ones "
                f"{self.channels}: start a new reconstruction for another detector."
            )

        def both(first: Array | None, second: Array | None) -> Array | None:
            return None if first is None or second is None else np.concatenate([first, second])

        return Readings(
            join(self.patterns, later.patterns),
            np.concatenate([self.buckets, later.buckets]),
            both(self.noise, later.noise),
            both(self.times_s, later.times_s),
        )


def checked_readings(
    patterns: ArrayLike | Patterns, buckets: ArrayLike, noise: ArrayLike | None = None
) -> Readings:
    """A user's arrays as readings, or an error that says what is wrong with them."""
    stack = as_patterns(patterns)
    values = _one_each("bucket", buckets, len(stack))
    if noise is None:
        return Readings(stack, values)
    spread = np.full(len(stack), noise) if np.ndim(noise) == 0 else noise
    spread = _one_each("noise level", spread, len(stack))
    if spread.min() < 0:
        raise InputError("A noise level is negative: give standard deviations.")
    if spread.shape[1] not in (1, values.shape[1]):
        raise InputError(
            f"The noise levels have shape {spread.shape} and the buckets {values.shape}: give one "
            "level for all, one for each pattern, or one for each bucket."
        )
    return Readings(stack, values, np.broadcast_to(spread, values.shape))


def _one_each(what: str, given: ArrayLike, count: int) -> Array:
    """As (count, channels)."""
    values = real_array(f"{what}s", given)
    one_channel = values.size == count and np.squeeze(values).ndim <= 1
    if not (one_channel or (values.ndim == 2 and len(values) == count and values.size)):
        raise InputError(
            f"There are {count} patterns, but the {what}s have shape {values.shape}: "
            f"give one {what} for each pattern, with the patterns as (count, height, width)."
        )
    values = values.astype(np.float64).reshape(count, -1)
    limits.check_channels(values.shape[1])
    if (bad := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
        raise InputError(
            f"{bad.size} of the {what}s are NaN or infinite, the first at position {bad[0]} "
            "(counting from 0): leave them out, with their patterns."
        )
    return values
