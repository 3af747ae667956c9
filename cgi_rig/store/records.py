"""What goes into a run file."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cgi_rig.patterns.source import Array


@dataclass(frozen=True)
class StoredBlock:
    """Readings taken together. `patterns` are positions in the run's stack of patterns.

    A reading is valid if its reason is None. What is not known, as in imported runs, is NaN. With
    several channels, `buckets` and `noise` have a column for each.
    """

    patterns: Array
    buckets: Array
    noise: Array
    times_s: Array
    reasons: tuple[str | None, ...]
    start_s: float = np.nan
    end_s: float = np.nan

    @property
    def valid(self) -> Array:
        return np.array([reason is None for reason in self.reasons], dtype=bool)

    def later_by(self, seconds: float) -> StoredBlock:
        times = {name: getattr(self, name) + seconds for name in ("times_s", "start_s", "end_s")}
        return replace(self, **times)


@dataclass(frozen=True)
class StoredSection:
    """Frames as they were scheduled and flipped: with the trace, all that the buckets came from.

    Each frame was flipped `hold` times.
    """

    segment: int
    kind: Literal["lead-in", "block"]
    frames: Array
    flips_s: Array
    hold: int = 1


@dataclass(frozen=True)
class StoredChunk:
    """(channels, n) samples, in their stored form, from `start_s` on. They had come by `host_s`."""

    segment: int
    start_s: float
    host_s: float
    samples: Array
