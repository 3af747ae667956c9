"""One Markov chain over the spike-and-slab model.

    wᵢ = 0, or N(m, s²) if lit      m ~ |N(0, MEAN_STD²)|      log s uniform over SPREAD_RANGE

The noise variance is log-uniform above a floor, by which the sampler anneals it.
"""

import copy

import numpy as np

from cgi_rig.kernels import kernel
from cgi_rig.patterns.source import Array
from cgi_rig.solvers.sampling.design import Design
from cgi_rig.solvers.sampling.supports import Support, log_chance

MEAN_STD = 5.0
SPREAD_RANGE = (1e-3, 10.0)
NUISANCE_LOG_ODDS = -4.0
NUISANCE_STD = 10.0  # times that of a lit pixel, for each pixel
_FIXED_SLAB_SWEEPS = 30  # until some pixels are lit, the slab would wander over its prior
_MEAN, _SPREAD, _NOISE = range(3)


class Chain:
    def __init__(self, design: Design, support: Support, rng: np.random.Generator) -> None:
        self.support, self._sweeps = support, 0
        self.values = np.zeros(design.pixels)
        self._scalars = np.array([0.7, 0.05, design.power])
        self._attach(design, rng)

    def _attach(self, design: Design, rng: np.random.Generator) -> None:
        self._design, self._rng = design, rng
        pixels = self.values[: design.pixels]
        self.values = np.pad(pixels, (0, len(design.columns) - design.pixels))
        self.lit = pixels != 0
        self.residual = design.data - self.values.astype(np.float32) @ design.columns
        self._lit_sum = self.lit.astype(np.float32) @ design.columns[: design.pixels]

    def fork(self, design: Design, rng: np.random.Generator) -> Chain:
        """A copy that carries on with other readings of the same image."""
        twin = copy.copy(self)
        twin.support, twin._scalars = copy.deepcopy(self.support), self._scalars.copy()
        twin._attach(design, rng)
        return twin

    @property
    def noise_variance(self) -> float:
        return float(self._scalars[_NOISE])

    def sweep(self, least_noise: float) -> None:
        design, self._sweeps = self._design, self._sweeps + 1
        _sweep(
            design.columns,
            design.powers,
            design.size,
            self.support.log_odds,
            least_noise,
            self._sweeps > _FIXED_SLAB_SWEEPS,
            self._rng,
            self.values,
            self.lit,
            self.residual,
            self._lit_sum,
            self._scalars,
        )
        self.support.update(self.lit, self._rng)

    def log_evidence(self) -> float:
        """How probable it is that these pixels are lit, whatever their values, up to a constant."""
        design, (mean, spread, noise) = self._design, self._scalars
        columns = spread * design.columns[: design.pixels][self.lit].astype(np.float64)
        left = self.residual + (self.values[: design.pixels][self.lit] - mean) / spread @ columns
        if len(columns) < len(left):
            covariance = columns @ columns.T / noise + np.eye(len(columns))
            explained = columns @ left
            misfit = left @ left - explained @ np.linalg.solve(covariance, explained) / noise
        else:
            covariance = columns.T @ columns / noise + np.eye(len(left))
            misfit = left @ np.linalg.solve(covariance, left)
        volume = np.linalg.slogdet(covariance).logabsdet + design.size * np.log(noise)
        return log_chance(self.lit.reshape(design.shape)) - float(misfit / noise + volume) / 2


@kernel
def _sweep(
    columns: Array,
    powers: Array,
    size: int,
    log_odds: Array,
    least_noise: float,
    free_slab: bool,
    rng: np.random.Generator,
    values: Array,
    lit: Array,
    residual: Array,
    lit_sum: Array,
    scalars: Array,
) -> None:
    """Draw each pair (zᵢ, wᵢ), then the slab, then the noise variance σ², all in place.

        v = 1 / (‖φᵢ‖²/σ² + 1/s²)        μ = v·(φᵢᵀy∖ᵢ/σ² + m/s²)
        log odds of zᵢ = fᵢ + ½(log v/s² + μ²/v − m²/s²)        wᵢ ~ N(μ, v) if lit

    φ are `columns`, ‖φ‖² `powers`, f `log_odds`, z `lit`, w `values`, and Σ zᵢφᵢ is `lit_sum`.
    """
    pixels, noise = len(lit), max(scalars[_NOISE], least_noise)
    for i in range(len(columns)):
        column = columns[i]
        if i < pixels:
            mean, spread, prior = scalars[_MEAN], scalars[_SPREAD] ** 2, log_odds[i]
        else:
            mean, spread, prior = 0.0, NUISANCE_STD**2 * pixels, NUISANCE_LOG_ODDS
        match = _dot(column, residual) + powers[i] * values[i]
        shrink = noise / (powers[i] * spread + noise)  # v/s²
        # μ²/v − m²/s², arranged so that nothing large cancels when s is small.
        gain = shrink / noise * (mean * (2 * match - powers[i] * mean) + spread * match**2 / noise)
        odds = np.sqrt(shrink) * np.exp(min(prior + gain / 2, 50.0))
        on, value = rng.random() * (1 + odds) < odds, 0.0
        if on:
            centre = shrink * (mean + spread * match / noise)
            value = centre + np.sqrt(shrink * spread) * rng.standard_normal()
        if value != values[i]:
            _add(residual, values[i] - value, column)
            values[i] = value
        if i < pixels and on != lit[i]:
            _add(lit_sum, 1.0 if on else -1.0, column)
            lit[i] = on

    if free_slab:
        _draw_slab(values[:pixels], lit, rng, scalars)
        _move_slab(columns, noise, rng, values, lit, residual, lit_sum, scalars)
    scalars[_NOISE] = max(_dot(residual, residual) / rng.chisquare(size), least_noise)


@kernel
def _draw_slab(values: Array, lit: Array, rng: np.random.Generator, scalars: Array) -> None:
    """m and s given the lit values."""
    chosen = values[lit]
    precision = len(chosen) / scalars[_SPREAD] ** 2 + 1 / MEAN_STD**2
    centre = chosen.sum() / scalars[_SPREAD] ** 2 / precision
    mean = centre + rng.standard_normal() / np.sqrt(precision)
    if mean > 0:
        scalars[_MEAN] = mean
    if len(chosen):
        spread = np.sqrt(np.sum((chosen - scalars[_MEAN]) ** 2) / rng.chisquare(len(chosen)))
        if SPREAD_RANGE[0] < spread < SPREAD_RANGE[1]:
            scalars[_SPREAD] = spread


@kernel
def _move_slab(
    columns: Array,
    noise: float,
    rng: np.random.Generator,
    values: Array,
    lit: Array,
    residual: Array,
    lit_sum: Array,
    scalars: Array,
) -> None:
    """m and s again, now taking the lit values along. Without this a narrow slab cannot move."""
    mean, spread = scalars[_MEAN], scalars[_SPREAD]
    scatter = np.zeros_like(residual)
    for i in range(len(lit)):
        if lit[i]:
            _add(scatter, values[i] - mean, columns[i])
    stretch = np.exp(0.7 * rng.standard_normal()) - 1
    gain = stretch * (2 * _dot(scatter, residual) - stretch * _dot(scatter, scatter)) / (2 * noise)
    allowed = SPREAD_RANGE[0] < spread * (1 + stretch) < SPREAD_RANGE[1]
    if not allowed or gain < -rng.standard_exponential():
        stretch = 0.0
    _add(residual, -stretch, scatter)

    precision = _dot(lit_sum, lit_sum) / noise + 1 / MEAN_STD**2
    shift = (_dot(lit_sum, residual) / noise - mean / MEAN_STD**2) / precision
    shift += rng.standard_normal() / np.sqrt(precision)
    if mean + shift <= 0:
        shift = 0.0
    _add(residual, -shift, lit_sum)
    for i in range(len(lit)):
        if lit[i]:
            values[i] += shift + stretch * (values[i] - mean)
    scalars[_MEAN], scalars[_SPREAD] = mean + shift, spread * (1 + stretch)


@kernel
def _dot(first: Array, second: Array) -> float:
    total = np.float32(0)
    for k in range(len(first)):
        total += first[k] * second[k]
    return float(total)


@kernel
def _add(target: Array, factor: float, column: Array) -> None:
    for k in range(len(target)):
        target[k] += np.float32(factor) * column[k]
