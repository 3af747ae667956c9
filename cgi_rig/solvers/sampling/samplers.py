"""`gibbs` and `cluss`: chains are run until two agree, and carried on when more readings come."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from cgi_rig.arguments import positive, whole_number
from cgi_rig.patterns.source import Shape
from cgi_rig.readings import Readings
from cgi_rig.solvers.checks.quality import left_out_fit
from cgi_rig.solvers.model.linear import measure_eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.model.result import OnProgress, Result, unwatched
from cgi_rig.solvers.model.screening import Screening
from cgi_rig.solvers.sampling.annealing import Draws, anneal, plausible, pooled, r_hat
from cgi_rig.solvers.sampling.chain import Chain
from cgi_rig.solvers.sampling.design import Design, design_for
from cgi_rig.solvers.sampling.supports import (
    KernelField,
    NeighbourCounts,
    Support,
    polya_gamma_sampler,
)

_PIXELS, _SWEEPS = (256, 4096), (1400, 400)  # with more readings the data leave less to search
_MIN_WARM_SWEEPS = 40
_SPARE_WORK = 1e9  # multiplications, for further chains while the first ones disagree
_MOST_SPARE = 16
_PIXEL_WORK = 150  # what a pixel costs a sweep beside its column
_AGREED = 1.2
_FAR_APART = 0.2  # of the image's spread
_ROUNDS = 3

DISAGREE = (
    "The sampler's chains did not settle on one image, so it is their average. Take more readings "
    "of random patterns, or use `learned` for other patterns and for grey objects."
)


@dataclass(frozen=True)
class _LastChains:
    chains: list[Chain]
    screening: Screening
    image_unit: float


class _Sampler(ABC):
    def __init__(self, sweeps: int | None = None, chains: int = 2, seed: int = 0) -> None:
        self._sweeps = None if sweeps is None else whole_number("sweeps", sweeps, 10, 10**7)
        self._chains = whole_number("chains", chains, 1, 1000)
        self._seed = whole_number("seed", seed, 0, 2**63)
        self._past: _LastChains | None = None

    @abstractmethod
    def support(self, shape: Shape) -> Support: ...

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        whole = Problem(readings)
        eigenvalues = measure_eigenvalues(whole)
        if eigenvalues.trace <= 0 or whole.blank:
            return whole.blank_result()
        past = self._past
        if past and not len(past.screening.kept) <= len(readings) < 2 * len(past.screening.kept):
            past = None
        screening = Screening(whole, eigenvalues, past.screening if past else None)
        sweeps = self._sweeps or int(np.interp(whole.pixels, _PIXELS, _SWEEPS))
        if past:
            new_share = 1 - len(past.screening.kept) / len(readings)
            sweeps = max(_MIN_WARM_SWEEPS, math.ceil(2 * new_share * sweeps))
        for round_ in range(_ROUNDS):
            problem, kept = screening.problem, screening.kept
            design = design_for(problem, eigenvalues, past.image_unit if past else None)
            chains, draws, agreement = self._sample(problem, design, past, sweeps, on_progress)
            posterior = pooled(draws)
            errors = design.bucket_unit * posterior.residual
            if round_ == _ROUNDS - 1 or not screening.revise(posterior.mean, errors):
                break
        self._past = _LastChains(chains, screening, design.image_unit)
        on_progress(1.0)

        image = posterior.mean.reshape(whole.shape)
        apart = np.std([d.mean for d in draws] if len(draws) > 1 else [0, image.std()], axis=0)
        unsettled = agreement > _AGREED and np.sqrt(np.mean(apart**2)) > _FAR_APART * image.std()
        return Result(
            image,
            len(problem.readings),
            noise_std=design.bucket_unit * math.sqrt(posterior.noise_variance),
            notes=(DISAGREE,) * bool(unsettled),
            set_aside=np.flatnonzero(~kept),
            lit_probability=posterior.lit.reshape(whole.shape),
            r_hat=agreement,
            find_std=partial(np.sqrt, posterior.variance.reshape(whole.shape)),
            find_fit=partial(left_out_fit, problem.readings, image, self._solve_afresh, slow=True),
        )

    def _sample(
        self,
        problem: Problem,
        design: Design,
        past: _LastChains | None,
        sweeps: int,
        on_progress: OnProgress,
    ) -> tuple[list[Chain], list[Draws], float]:
        """The chains worth keeping, what each drew, and how far they are from agreeing."""
        work = sweeps * design.pixels * (len(design.data) + _PIXEL_WORK)
        spare = 0 if past or self._chains == 1 else min(int(_SPARE_WORK / work), _MOST_SPARE)
        least_noise = (problem.known_noise_variance or 0.0) / design.bucket_unit**2
        chains, draws, done = [], [], 0

        def on_sweep() -> None:
            nonlocal done
            if (done := done + 1) % 20 == 0:
                on_progress(min(done / (sweeps * self._chains), 0.99))

        for number in range(self._chains + spare):
            rng = np.random.default_rng([self._seed, number, len(design.data)])
            if past:
                chain = past.chains[number % len(past.chains)].fork(design, rng)
            else:
                chain = Chain(design, self.support(design.shape), rng)
            chains.append(chain)
            draws.append(anneal(chain, design, sweeps, least_noise, on_sweep))
            best = plausible(draws)
            if len(best) >= self._chains and r_hat([draws[k] for k in best]) < _AGREED:
                break
        kept = [draws[k] for k in best]
        return [chains[k] for k in best], kept, r_hat(kept if len(kept) > 1 else draws)

    def _solve_afresh(self, readings: Readings) -> Result:
        fresh = copy.copy(self)
        fresh._past, fresh._chains = None, 1
        return fresh.solve(readings)


class Gibbs(_Sampler):
    """`kernel_scale` is the σ₀ of Wu et al., in square pixels."""

    def __init__(
        self,
        kernel_scale: float | None = None,
        sweeps: int | None = None,
        chains: int = 2,
        seed: int = 0,
    ) -> None:
        super().__init__(sweeps, chains, seed)
        polya_gamma_sampler()  # says at once if it is missing
        self._scale = None if kernel_scale is None else positive("kernel_scale", kernel_scale)

    def support(self, shape: Shape) -> Support:
        return KernelField(shape, self._scale or 2 * (shape[0] * shape[1]) ** 0.25)


class Cluss(_Sampler):
    def support(self, shape: Shape) -> Support:
        return NeighbourCounts(shape)
