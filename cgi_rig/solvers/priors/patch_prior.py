"""The prior step of `vmp`: patches as sparse sums of atoms, under a three-level prior."""

from functools import cache

import numpy as np

from cgi_rig.kernels import kernel
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.solvers.priors.dictionary import ATOMS, PATCH

# α | γ ~ N(0, γ), γ | η ~ Gamma(EPSILON, η), η ~ Gamma(A, b), for an image of unit variance.
EPSILON, A = 0.1, 1.0
ORDER = EPSILON - 0.5

# With the paper's b = 1e-6 a pruned code never comes back, whatever later readings show.
_B_OVER_NOISE = 0.2

# Eight grids of patches, shifted so that no two share a row or a column of seams.
_SHIFTS = [(shift, 3 * shift % PATCH) for shift in range(PATCH)]

# Factorised beliefs ignore that atoms overlap, and so come out too narrow.
_WIDENING = 1.5

# What the atoms leave of a patch is texture once its power is this many times the noise's.
_TEXTURE_THRESHOLD = 1.3

# The Bessel table has a knot at every float32 whose low bits are zero: even steps in log ω².
_LOW_BITS = 19
_SMALLEST, _LARGEST = 2.0**-30, 2.0**30


def bessel_ratio(omega: Array) -> Array:
    """h(ω) = ω·K_{p+1}(ω) / K_p(ω), which gives ⟨γ⟩ = h / 2⟨η⟩ and ⟨1/γ⟩ = (h − 2p) / ⟨α²⟩."""
    # K_ν(ω) = ∫ exp(−ω·cosh t)·cosh(νt) dt, for which a plain sum converges geometrically.
    t = np.linspace(0, 1, 65) * np.arccosh(1 + 40 / omega)[..., None]
    decay = np.exp(-2 * omega[..., None] * np.sinh(t / 2) ** 2)
    above, below = (np.trapezoid(decay * np.cosh(nu * t)) for nu in (ORDER + 1, ORDER))
    return np.asarray(omega * above / below)


@cache
def _bessel_table() -> Array:
    knots = (np.arange(1 << (31 - _LOW_BITS), dtype=np.uint32) << _LOW_BITS).view(np.float32)
    used = (knots >= _SMALLEST) & (knots <= 2 * _LARGEST)
    table = np.zeros(len(knots), dtype=np.float32)
    table[used] = bessel_ratio(np.sqrt(knots[used], dtype=np.float64))
    return table


class PatchPrior:
    """A denoiser that keeps its beliefs about every code from one call to the next."""

    iterations = 16
    averaged = 1
    # A sparse prior smooths too much, and the learned noise takes in what it misses.
    noise_weight = 0.7

    def __init__(self, shape: Shape, dictionary: Array) -> None:
        self._shape = shape
        self._atoms = dictionary
        self._overlaps = dictionary.T @ dictionary
        np.fill_diagonal(self._overlaps, 0)
        self._corners = np.array(
            [
                (top, left)
                for down, across in _SHIFTS
                for top in range(PATCH - down, PATCH + shape[0], PATCH)
                for left in range(PATCH - across, PATCH + shape[1], PATCH)
            ]
        )
        size = len(self._corners), ATOMS
        self._codes = np.zeros(size, dtype=np.float32)
        self._precisions = np.ones(size, dtype=np.float32)
        self._rates = np.full(size, EPSILON + A, dtype=np.float32)
        self._variances = np.zeros(size, dtype=np.float32)
        self._patches = np.empty((len(self._corners), PATCH**2), dtype=np.float32)
        self._mirror = np.ix_(*(np.pad(np.arange(side), PATCH, "symmetric") for side in shape))

    def denoise(self, image: Array, variance: float, sampled: float) -> tuple[Array, float]:
        padded = image.astype(np.float32).reshape(self._shape)[self._mirror]
        _cut(padded, self._corners, self._patches)
        gain = _pass_messages(
            self._patches @ self._atoms,
            self._overlaps,
            np.float32(variance),
            _bessel_table(),
            self._codes,
            self._variances,
            self._precisions,
            self._rates,
        )
        fit = self._codes @ self._atoms.T
        # Without texture a full set of clean readings would come out worse than its plain inverse.
        # With few readings, most of what the atoms leave is aliasing.
        rest = np.subtract(self._patches, fit, out=self._patches)
        threshold = np.float32(_TEXTURE_THRESHOLD * variance / sampled * PATCH**2)
        kept = 1 - threshold / np.maximum(np.einsum("ij,ij->i", rest, rest), threshold)
        fit += kept[:, None] * rest
        gain += (1 - gain) * float(kept.mean())
        return self._average(fit), min(variance * gain / max(1 - gain, 1e-6), 1.0)

    def working_variance(self, variance: float, sampled: float) -> float:
        return variance

    def _average(self, patches: Array) -> Array:
        padded = np.zeros([side + 2 * PATCH for side in self._shape], dtype=np.float32)
        _paste(patches, self._corners, padded)
        return padded[PATCH:-PATCH, PATCH:-PATCH].astype(np.float64).ravel() / len(_SHIFTS)


@kernel
def _cut(image: Array, corners: Array, patches: Array) -> None:
    for patch in range(len(corners)):
        top, left = np.uint64(corners[patch, 0]), np.uint64(corners[patch, 1])
        for row in range(PATCH):
            for column in range(PATCH):
                pixel = image[top + np.uint64(row), left + np.uint64(column)]
                patches[patch, row * PATCH + column] = pixel


@kernel
def _paste(patches: Array, corners: Array, image: Array) -> None:
    for patch in range(len(corners)):
        top, left = np.uint64(corners[patch, 0]), np.uint64(corners[patch, 1])
        for row in range(PATCH):
            for column in range(PATCH):
                pixel = patches[patch, row * PATCH + column]
                image[top + np.uint64(row), left + np.uint64(column)] += pixel


@kernel
def _pass_messages(
    matches: Array,
    overlaps: Array,
    noise: np.float32,
    bessel: Array,
    codes: Array,
    variances: Array,
    precisions: Array,
    rates: Array,
) -> float:
    """One round of messages to every α, γ and η, in place. Returns the mean of g.

        g = 1 / (1 + v⟨1/γ⟩)    ⟨α_k⟩ = g·(d_kᵀr − Σ_{j≠k} d_kᵀd_j ⟨α_j⟩)    var α = g·v
        ω² = 2⟨η⟩⟨α²⟩           ⟨η⟩ = (ε + a) / (⟨γ⟩ + b)

    with ⟨γ⟩ and ⟨1/γ⟩ as in `bessel_ratio`. dᵀr is `matches`, dᵀd `overlaps`, v `noise`, ⟨α⟩
    `codes`, ⟨1/γ⟩ `precisions` and ⟨η⟩ `rates`. The constant atom's prior is flat.
    """
    one = np.float32(1)
    b = np.float32(_B_OVER_NOISE) * noise
    gains = variances  # until they are turned into variances, below
    total = 0.0
    for first in range(0, len(codes), 32):
        group = range(first, min(first + 32, len(codes)))
        for patch in group:
            for k in range(ATOMS):
                gains[patch, k] = one / (one + noise * precisions[patch, k])
            gains[patch, 0] = one
        # An atom waits for the one before it, so work on many patches in between.
        for k in range(ATOMS):
            for patch in group:
                explained = np.float32(0)
                for j in range(ATOMS):
                    explained += overlaps[k, j] * codes[patch, j]
                codes[patch, k] = gains[patch, k] * (matches[patch, k] - explained)
        for patch in group:
            for k in range(ATOMS):
                total += gains[patch, k]
                variances[patch, k] = np.float32(_WIDENING) * noise * gains[patch, k]
                power = codes[patch, k] * codes[patch, k] + variances[patch, k]
                twice_rate = np.float32(2) * rates[patch, k]
                square = min(max(twice_rate * power, np.float32(_SMALLEST)), np.float32(_LARGEST))
                bits = np.float32(square).view(np.uint32)
                knot = bits >> _LOW_BITS
                past = np.float32(bits & ((1 << _LOW_BITS) - 1)) * np.float32(2.0**-_LOW_BITS)
                h = bessel[knot] + past * (bessel[knot + 1] - bessel[knot])
                precisions[patch, k] = (h - np.float32(2 * ORDER)) / power
                rates[patch, k] = np.float32(EPSILON + A) / (h / twice_rate + b)
    return total / codes.size
