"""From a run or from arrays to an image."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cgi_rig.arguments import whole_number
from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.source import Array
from cgi_rig.plugins import Part
from cgi_rig.solvers import (
    DEFAULT_SOLVER,
    OnProgress,
    Readings,
    Result,
    Solver,
    checked_readings,
    make_solver,
    unwatched,
)
from cgi_rig.solvers.model.problem import MIN_READINGS
from cgi_rig.store import Run

_FRAMES = 24


def reconstruct(
    patterns: ArrayLike | Patterns | Run,
    buckets: ArrayLike | None = None,
    solver: Part = DEFAULT_SOLVER,
    *,
    noise: ArrayLike | None = None,
    first: int | None = None,
    on_progress: OnProgress = unwatched,
    **options: Any,
) -> Result:
    """The image behind (M, H, W) patterns and their (M,) buckets, or behind a run's valid readings.

    Buckets of (M, C) give an image of (H, W, C). `solver` is a name, or a function of your own.
    `noise` is the buckets' standard deviation, if known; a run brings its own. `first` uses only
    that many readings. Other options go to the solver.
    """
    method = make_solver(solver, **options)
    if isinstance(patterns, Run):
        if buckets is not None or noise is not None:
            raise InputError("A run has its own buckets: call reconstruct(run, solver=...).")
        return solve_run(patterns, method, first, on_progress)
    if buckets is None:
        raise InputError("Give patterns and buckets, or a run from cgi_rig.open_run(path).")
    return method.solve(_first(checked_readings(patterns, buckets, noise), first), on_progress)


def _first(readings: Readings, first: int | None) -> Readings:
    if first is not None and not 0 < whole_number("first", first) <= len(readings):
        raise InputError(f"Cannot use the first {first} readings: there are {len(readings)}.")
    return readings.select(slice(first))


def solve_run(run: Run, solver: Solver, first: int | None, on_progress: OnProgress) -> Result:
    """From the first of a run's valid readings; of a continuous run, the last round among those."""
    readings = _first(run.valid_readings(), first)
    older = max(0, len(readings) - run.wanted) * run.continuous
    result = solver.solve(readings.select(slice(older, None)), on_progress)
    mapped = replace(result, set_aside=np.flatnonzero(run.valid)[older + result.set_aside])
    if (flat := run.flat_field) is None:
        return mapped
    find_std, flat = result.find_std, flat if result.image.ndim == 2 else flat[..., None]
    return replace(
        mapped, image=result.image / flat, find_std=find_std and (lambda: find_std() / flat)
    )


class RunSolver:
    """Solves a run at one length after another, carrying on from the last where that helps."""

    def __init__(self, solver: Part) -> None:
        self._part, self._solver, self._count = solver, make_solver(solver), 0

    def solve(
        self, run: Run, first: int | None = None, on_progress: OnProgress = unwatched
    ) -> Result | None:
        """None while there are too few readings."""
        valid = int(run.valid.sum())
        if (count := min(first or valid, valid)) < MIN_READINGS:
            return None
        if run.continuous or count <= self._count:
            self._solver = make_solver(self._part)
        self._count = count
        return solve_run(run, self._solver, count, on_progress)


def frames(run: Run, solver: Part = DEFAULT_SOLVER, step: int | None = None) -> Iterator[Array]:
    """The image after every `step` valid readings: a continuous run's film, or another's forming.

    By default there are two frames to a round of the patterns, or else 24 in all.
    """
    method = RunSolver(solver)
    for first in frame_ends(run, step):
        if result := method.solve(run, first):
            yield result.image


def frame_ends(run: Run, step: int | None = None) -> range:
    valid, wanted = int(run.valid.sum()), run.wanted
    step = max(1, wanted // 2 if run.continuous else valid // _FRAMES) if step is None else step
    if whole_number("step", step) < 1:
        raise InputError(f"A frame cannot come every {step} readings: use 1 or more.")
    fewest = max(min(wanted, valid) if run.continuous else 1, MIN_READINGS)
    return range(valid, fewest - 1, -step)[::-1]


class OnlineSolver:
    """Add readings as they come, and get the next image for a fraction of a full solve."""

    def __init__(self, solver: Part = DEFAULT_SOLVER, **options: Any) -> None:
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
