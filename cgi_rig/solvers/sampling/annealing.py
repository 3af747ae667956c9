"""Running a chain from hot to cold, and pooling what several chains drew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.sampling.chain import Chain
from cgi_rig.solvers.sampling.design import Design

# The signal-to-noise ratio that a chain may assume, against the share of its sweeps done.
_SHARES, _DECIBELS = (0.0, 0.65, 0.8), (5.0, 20.0, 70.0)
_COLLECTED_FROM = 0.85
_ALIKE = 0.02  # of the image's root mean square: chains that differ by less agree
_CLEARLY_WORSE = 3.0  # in log evidence, over the root of the readings


@dataclass(frozen=True, eq=False)
class Draws:
    """Averages over the last sweeps of a chain, in the design's units but for the images."""

    mean: Array
    variance: Array
    lit: Array
    residual: Array
    noise_variance: float
    log_evidence: float


def anneal(
    chain: Chain, design: Design, sweeps: int, least_noise: float, on_sweep: Callable[[], None]
) -> Draws:
    shares = np.arange(1, sweeps + 1) / sweeps
    floors = design.power * 10 ** (-np.interp(shares, _SHARES, _DECIBELS) / 10)
    (total, squares, lit), residual = np.zeros((3, design.pixels)), np.zeros(len(design.data))
    noises = []
    for share, floor in zip(shares, np.maximum(floors, least_noise).tolist(), strict=True):
        chain.sweep(floor)
        on_sweep()
        if share > _COLLECTED_FROM:
            total += (image := design.image(chain.values))
            squares += image**2
            lit += chain.lit
            residual += chain.residual
            noises.append(chain.noise_variance)
    count = len(noises)
    mean = total / count
    variance = np.maximum(squares / count - mean**2, 0)
    noise = float(np.mean(noises))
    return Draws(mean, variance, lit / count, residual / count, noise, chain.log_evidence())


def plausible(chains: Sequence[Draws]) -> list[int]:
    """The chains that are not stuck at an image which explains the readings far worse."""
    evidence = np.array([draws.log_evidence for draws in chains])
    margin = _CLEARLY_WORSE * np.sqrt(len(chains[0].residual))
    return np.flatnonzero(evidence >= evidence.max() - margin).tolist()


def pooled(chains: Sequence[Draws]) -> Draws:
    mean, variance, lit, residual, noise, evidence = (
        np.mean(column, axis=0) for column in zip(*(vars(d).values() for d in chains), strict=True)
    )
    between = np.var([draws.mean for draws in chains], axis=0)
    return Draws(mean, variance + between, lit, residual, float(noise), float(evidence))


def r_hat(chains: Sequence[Draws]) -> float:
    """Gelman and Rubin's ratio of the spread over chains to that within one, over all pixels."""
    if len(chains) < 2:
        return np.nan
    means = np.array([draws.mean for draws in chains])
    within = np.mean([draws.variance for draws in chains]) + _ALIKE**2 * np.mean(means**2)
    return float(np.sqrt(1 + means.var(axis=0, ddof=1).mean() / (within or 1)))
