"""Several channels, for solvers that know only one."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.model.result import Fit, OnProgress, Result, Solver, unwatched


class ChannelByChannel:
    """Each channel has a solver of its own, which may carry on from its last image."""

    def __init__(self, new_solver: Callable[[], Solver]) -> None:
        self._new_solver, self._solvers = new_solver, [new_solver()]

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        if (count := readings.channels) == 1:
            return self._solvers[0].solve(readings, on_progress)
        self._solvers += [self._new_solver() for _ in range(len(self._solvers), count)]
        results: list[Result] = []
        for number in range(count):
            results.append(
                self._solvers[number].solve(
                    readings.channel(number),
                    lambda share: on_progress((len(results) + share) / count),
                )
            )
        return _stacked(results, len(readings))


def _stacked(results: Sequence[Result], readings: int) -> Result:
    """A row is set aside if it is in any channel, and a figure is that of the worst."""

    def worst(name: str) -> float | None:
        return max((v for r in results if (v := getattr(r, name)) is not None), default=None)

    set_aside = np.unique(np.concatenate([result.set_aside for result in results]))
    lit = [r.lit_probability for r in results if r.lit_probability is not None]
    return Result(
        np.dstack([result.image for result in results]),
        readings - len(set_aside),
        worst("noise_std"),
        worst("prediction_std"),
        tuple(dict.fromkeys(note for result in results for note in result.notes)),
        set_aside,
        np.dstack(lit) if len(lit) == len(results) else None,
        worst("r_hat"),
        partial(_std, results) if all(result.find_std for result in results) else None,
        partial(_fit, results),
    )


def _std(results: Sequence[Result]) -> Array:
    return np.dstack([result.std for result in results if result.std is not None])


def _fit(results: Sequence[Result]) -> Fit:
    """That of the best channel, since others may well be dark."""
    best = max(results, key=lambda r: (bool(r.has_image), np.nan_to_num(r.quality, nan=-1)))
    return Fit(best.quality, best.has_image)
