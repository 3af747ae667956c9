"""The linear step: a Gaussian belief about the image, updated against the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.model.problem import Problem

PROBE_SEED = 0x9E3779B9  # not one that a user may have drawn the patterns with
_LANCZOS_STEPS = range(4, 41)
_RANDOM_RANK = 40
_RANDOM_COVERAGE = 0.03
_CG_STEPS = 40
_CG_TOLERANCE = 0.25


@dataclass(frozen=True)
class Eigenvalues:
    """The eigenvalues of AᵀA in brief: about `counts[i]` of them lie near `values[i]`."""

    values: Array
    counts: Array
    longer_side: int
    random: bool
    """Whether they are those of independent random patterns."""

    def resized(self, problem: Problem) -> Eigenvalues:
        """Roughly that of a few more or fewer readings of the same kind."""
        counts = self.counts * min(problem.size, problem.pixels) / self.rank
        values = self.values * max(problem.size, problem.pixels) / self.longer_side
        return replace(
            self, values=values, counts=counts, longer_side=max(problem.size, problem.pixels)
        )

    @property
    def trace(self) -> float:
        return float(self.values @ self.counts)

    @property
    def flat(self) -> bool:
        """Whether nearly all the eigenvalues are alike, as those of orthogonal patterns are."""
        typical = self.values[self.counts.argmax()]
        return bool(self.counts @ (abs(self.values - typical) <= 0.1 * typical) > 0.9 * self.rank)

    @property
    def rank(self) -> float:
        return float(self.counts.sum())

    def image_variance(self, problem: Problem) -> float:
        """Roughly. Orthogonal patterns take an image's strongest part, and others a fair sample."""
        seen = self.rank / problem.pixels if self.flat else 1.0
        return seen * float(problem.data @ problem.data) / self.trace

    def fitted(self, ridge: float) -> float:
        """How many degrees of freedom the data decide: the trace of AᵀA (AᵀA + ridge)⁻¹."""
        return float(self.counts @ (self.values / (self.values + ridge)))


def measure_eigenvalues(problem: Problem) -> Eigenvalues:
    """Lanczos quadrature from one random probe, with more steps the wider the spectrum is."""
    rng = np.random.default_rng(PROBE_SEED)
    kurtoses = []

    def back(buckets: Array) -> Array:
        squares = (image := problem.adjoint(buckets)) ** 2
        kurtoses.append(np.mean((squares / (squares.mean() or 1)) ** 2))
        return image

    first: Callable[[Array], Array]
    second: Callable[[Array], Array]
    if problem.size <= problem.pixels:
        first, second = back, problem.forward
        probe = problem.project(rng.choice([-1.0, 1.0], len(problem.data)))
    else:
        first, second = problem.forward, back
        probe = rng.choice([-1.0, 1.0], problem.pixels)
    basis = [probe / max(float(np.linalg.norm(probe)), 1e-300)]
    matrix = np.zeros((_LANCZOS_STEPS.stop, _LANCZOS_STEPS.stop))
    for steps in range(1, _LANCZOS_STEPS.stop):
        following = second(first(basis[-1]))
        matrix[steps - 1, steps - 1] = basis[-1] @ following
        for earlier in basis:
            following = following - (earlier @ following) * earlier
        matrix[steps, steps - 1] = length = np.linalg.norm(following)
        values, vectors = np.linalg.eigh(matrix[:steps, :steps])
        exhausted = length <= 1e-5 * values[-1]
        resolved = steps in _LANCZOS_STEPS and values[-1] <= values[0] * steps**2 / 2
        if exhausted or resolved:
            break
        basis.append(following / length)
    values, shares = np.maximum(values, 0), vectors[0] ** 2
    rank, other = sorted((problem.size, problem.pixels))
    # A beam's profile or an aperture shows as a heavy tail over the pixels.
    even = (
        problem.coverage > _RANDOM_COVERAGE and np.mean(kurtoses) < 3.05 + 12 / problem.pixels**0.5
    )
    random = bool(even) and _is_marchenko_pastur(values, shares, rank, other)
    return Eigenvalues(values, rank * shares, other, random)


def _is_marchenko_pastur(values: Array, shares: Array, rank: int, other: int) -> bool:
    """Whether the eigenvalues spread as far as a random matrix's do, and no further."""
    mean, ratio = float(shares @ values), rank / other
    if mean <= 0 or rank < _RANDOM_RANK:
        return False
    spread = float(shares @ (values - mean) ** 2) / mean**2
    slack = 0.15 + 5 / np.sqrt(rank)  # of one probe
    return bool(abs(spread / ratio - 1) < slack and values[-1] < 1.3 * mean * (1 + ratio**0.5) ** 2)


def correct(problem: Problem, image: Array, ridge: float, guess: Array) -> tuple[Array, Array]:
    """The c that minimises ‖data − A(image + c)‖² + ridge·‖c‖², and the residual that it leaves.

    Conjugate gradients from `guess`. They stop early, since the next outer iteration carries on.
    """
    correction = guess.copy()
    residual = problem.data - problem.forward(image + correction)
    gradient = problem.adjoint(residual) - ridge * correction
    direction, energy = gradient, gradient @ gradient
    first_gain = 0.0
    for _ in range(_CG_STEPS):
        response = problem.forward(direction)
        curvature = response @ response + ridge * (direction @ direction)
        if curvature <= 0:
            break
        step = energy / curvature
        correction += step * direction
        residual -= step * response
        # The size of the move, unlike the gradient, does not overlook the weak directions.
        gain = step**2 * (direction @ direction)
        first_gain = max(first_gain, gain)
        if gain <= _CG_TOLERANCE**2 * first_gain:
            break
        gradient = problem.adjoint(residual) - ridge * correction
        energy, previous = gradient @ gradient, energy
        direction = gradient + energy / previous * direction
    return correction, residual
