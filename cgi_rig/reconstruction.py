"""From a run or from arrays to an image."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns
from cgi_rig.solvers import (
    DEFAULT_SOLVER,
    OnProgress,
    Readings,
    Result,
    checked_readings,
    make_solver,
    unwatched,
)
from cgi_rig.store import Run


def reconstruct(
    patterns: ArrayLike | Patterns | Run,
    buckets: ArrayLike | None = None,
    solver: str = DEFAULT_SOLVER,
    *,
    noise: ArrayLike | None = None,
    first: int | None = None,
    on_progress: OnProgress = unwatched,
    **options: Any,
) -> Result:
    """The image behind (M, H, W) patterns and their (M,) buckets, or behind a run's valid readings.

    `noise` is the buckets' standard deviation, if known; a run brings its own. `first` uses only
    that many readings. Other options go to the solver.
    """
    method = make_solver(solver, **options)
    if isinstance(patterns, Run):
        if buckets is not None or noise is not None:
            raise InputError("A run has its own buckets: call reconstruct(run, solver=...).")
        readings = valid_readings(patterns)
    elif buckets is None:
        raise InputError("Give patterns and buckets, or a run from cgi_rig.open_run(path).")
    else:
        readings = checked_readings(patterns, buckets, noise)
    if first is not None and not 0 < first <= len(readings):
        raise InputError(f"Cannot use the first {first} readings: there are {len(readings)}.")
    result = method.solve(readings.select(slice(first)), on_progress)
    return in_terms_of(patterns, result) if isinstance(patterns, Run) else result


def in_terms_of(run: Run, result: Result) -> Result:
    """A result from a run's valid readings, with the run's rows and its flat field divided out."""
    mapped = replace(result, set_aside=np.flatnonzero(run.valid)[result.set_aside])
    if (flat := run.flat_field) is None:
        return mapped
    find_std = result.find_std
    return replace(
        mapped, image=result.image / flat, find_std=find_std and (lambda: find_std() / flat)
    )


def valid_readings(run: Run) -> Readings:
    """What a solver may see of a run."""
    noise, times = (v if np.isfinite(v).all() else None for v in (run.noise, run.times_s))
    return Readings(run.patterns, run.buckets, noise, times).select(run.valid)


class OnlineSolver:
    """Add readings as they come, and get the next image for a fraction of a full solve."""

    def __init__(self, solver: str = DEFAULT_SOLVER, **options: Any) -> None:
        self._new_solver = partial(make_solver, solver, **options)
        self._solver = self._new_solver()
        self._readings: Readings | None = None

    def add(
        self, patterns: ArrayLike | Patterns, buckets: ArrayLike, noise: ArrayLike | None = None
    ) -> None:
        # A copy, since the caller may fill the same array with the next patterns.
        own = patterns.copy() if isinstance(patterns, np.ndarray) else patterns
        new = checked_readings(own, buckets, noise)
        self._readings = self._readings.then(new) if self._readings else new

    def refresh(self) -> Result:
        """Carry on from the last image."""
        return self._solver.solve(self._so_far())

    def finish(self) -> Result:
        """Solve from cold, which gives what `reconstruct` gives for the same readings."""
        return self._new_solver().solve(self._so_far())

    def _so_far(self) -> Readings:
        if self._readings is None:
            raise InputError("There are no readings yet: call add(patterns, buckets) first.")
        return self._readings
