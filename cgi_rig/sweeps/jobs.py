"""One job of a sweep: make the readings, solve, and score. Only the scoring sees the truth."""

import itertools
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  # its BLAS must be loaded before its threads can be limited
from threadpoolctl import threadpool_limits

from cgi_rig.errors import CgiRigError, InputError
from cgi_rig.patterns import Patterns, operator_for
from cgi_rig.patterns.source import Array
from cgi_rig.plugins import Part
from cgi_rig.processes.child import KILLED
from cgi_rig.solvers import Readings, make_solver, warm_up
from cgi_rig.solvers.checks.metrics import METRICS, in_units_of
from cgi_rig.sweeps.fingerprints import code_of, fingerprint
from cgi_rig.sweeps.subjects import Subject, sweep_patterns

Row = dict[str, Any]
_VERSION = version("cgi-rig")


@dataclass(frozen=True, eq=False)
class Variant:
    """A solver or a family with one choice of options: as it takes them, and as they were typed.

    One of a lab's own has its `function`.
    """

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    written: dict[str, Any] = field(default_factory=dict)
    function: Callable[..., Any] | None = None

    @cached_property
    def fingerprint(self) -> str:
        code = self.function and code_of(self.function)
        return fingerprint(self.name, code, *itertools.chain(*sorted(self.options.items())))

    @property
    def part(self) -> Part:
        return self.function or self.name


@dataclass(frozen=True, eq=False)
class Outcome:
    scores: Row
    image: Array | None = None


def died(why: str = KILLED) -> Outcome:
    guess = ", most likely for want of memory" * (why == KILLED)
    return Outcome({"error": f"Its process died: {why}{guess}."})


@dataclass(frozen=True, eq=False)
class Job:
    subject: Subject
    family: Variant | None
    count: int
    noise: str
    snr_db: float
    solver: Variant
    trial: int
    seed: int

    @cached_property
    def key(self) -> str:
        """The same for the same work on the same data."""
        data = self.subject.name, self.subject.fingerprint, self.family and self.family.fingerprint
        case = self.count, self.noise, self.snr_db, self.trial, self.seed
        return fingerprint(_VERSION, data, case, self.solver.fingerprint)

    def describe(self) -> Row:
        family = self.family or Variant("recorded")
        return {
            "scene": self.subject.name,
            "patterns": family.name,
            **{f"patterns.{name}": value for name, value in family.written.items()},
            "count": self.count,
            "noise": self.noise,
            "snr_db": self.snr_db,
            "solver": self.solver.name,
            **{f"solver.{name}": value for name, value in self.solver.written.items()},
            "trial": self.trial,
        }

    def readings(self) -> Readings:
        """Every solver gets the same ones in a trial."""
        truth, recorded, family = self.subject.truth, self.subject.readings, self.family
        if family and truth is not None:
            shape = truth.shape[0], truth.shape[1]
            patterns = sweep_patterns(
                family.part, shape, self.count, self._seeds[0], family.options
            )
            buckets = operator_for(patterns).forward(truth.ravel())
            return Readings(patterns, self.with_noise(patterns, buckets, truth)[:, None])
        if not recorded or self.count > len(recorded):
            raise InputError(f"The run has only {self.subject.available} valid readings.")
        clean = recorded.select(slice(self.count))
        if self.noise == "none":
            return clean
        noisy = np.column_stack([self.with_noise(clean.patterns, own) for own in clean.buckets.T])
        return replace(clean, buckets=noisy, noise=None)

    def with_noise(self, patterns: Patterns, buckets: Array, scene: Array | None = None) -> Array:
        """Gaussian noise is set against the spread that random patterns would give the scene."""
        signal = buckets.std() if scene is None else _contrast(patterns) * np.linalg.norm(scene)
        scale = buckets if self.noise == "multiplicative" else signal
        if self.noise == "multiplicative" and patterns.paired:
            white = np.abs(buckets).max() if scene is None else scene.sum()
            scale = np.hypot(white + buckets, white - buckets) / 2  # the two exposures
        draws = np.random.default_rng(self._seeds[1]).standard_normal(self.count)
        return np.asarray(buckets + 10 ** (-self.snr_db / 20) * scale * draws)

    @property
    def _seeds(self) -> list[int]:
        """For the patterns and for the noise."""
        return list(map(int, np.random.SeedSequence([self.seed, self.trial]).generate_state(2)))


type Finished = Generator[tuple[Job, Outcome]]


def perform(job: Job) -> Outcome:
    """Whatever goes wrong is the job's result."""
    try:
        threadpool_limits(1)  # sums in one order everywhere, and times that can be compared
        readings, truth = job.readings(), job.subject.truth
        warm_up(job.solver.part)
        solver, start = make_solver(job.solver.part, **job.solver.options), time.perf_counter()
        result = solver.solve(readings)
        scores, image = {"seconds": time.perf_counter() - start}, result.image
        if job.subject.readings:
            scores["quality"] = result.quality
            image = image if truth is None else in_units_of(truth, image)
        if truth is not None:
            scores |= {name: metric(image, truth) for name, metric in METRICS.items()}
        return Outcome(scores, image.astype(np.float32) if job.trial == 0 else None)
    except Exception as error:
        why = str(error) if isinstance(error, CgiRigError) else f"{type(error).__name__}: {error}"
        return Outcome({"error": why})


def _contrast(patterns: Patterns) -> float:
    """The standard deviation of the patterns' pixels about their mean: ½ for even 0/1 patterns."""
    variances = [chunk.var(axis=(1, 2)) for _, chunk in patterns.select(slice(256)).chunks()]
    return (patterns.on - patterns.off) * float(np.sqrt(np.median(np.concatenate(variances))))
