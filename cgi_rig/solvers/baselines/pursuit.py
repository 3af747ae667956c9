"""Basis pursuit denoising, by the method of van den Berg and Friedlander (2008).

The least misfit within an ℓ₁ ball falls smoothly as the ball grows. Projected gradient steps find
that misfit, and Newton's method finds the radius at which it is the one allowed.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from cgi_rig.patterns.source import Array

_TOLERANCE = 1e-4  # of the data's length
_REMEMBERED = 3  # a step may raise the misfit, but not above the worst of so many before it


def least_l1(
    forward: Callable[[Array], Array],
    adjoint: Callable[[Array], Array],
    data: Array,
    misfit: float,
    steps: int,
) -> Array:
    """The x of least ‖x‖₁ for which ‖data − forward(x)‖ ≤ `misfit`. The data have unit length."""
    residual, descent = data, adjoint(data)
    codes, radius, stride = np.zeros_like(descent), 0.0, 1 / float(descent @ descent)
    squares, settled = deque([1.0], _REMEMBERED), True
    for _ in range(steps):
        length = float(np.linalg.norm(residual))
        excess, slope = length - misfit, float(np.abs(descent).max()) / max(length, 1e-300)
        if not slope or (settled and abs(excess) < _TOLERANCE):
            break
        if settled:
            radius = max(radius + excess / slope, 0.0)
        move = _into_ball(codes + stride * descent, radius) - codes
        response = forward(move)
        power = float(response @ response)
        if not power:
            settled = True
            continue
        gain = float(response @ residual)
        whole = excess < 0 or length**2 - 2 * gain + power < max(squares)
        share = 1.0 if whole else min(max(gain / power, 0.0), 1.0)
        codes, residual = codes + share * move, residual - share * response
        descent, stride = adjoint(residual), float(move @ move) / power  # Barzilai and Borwein's
        squares.append(float(residual @ residual))
        # Far from the root, a rough misfit will do for the next Newton step.
        enough = 0.1 * length * abs(excess) if length < 2 * misfit else 1e-4 * length**2
        settled = not settled and abs(squares[-1] - length**2) <= enough
    return codes


def _into_ball(values: Array, radius: float) -> Array:
    """The nearest point whose ℓ₁ norm is at most the radius."""
    sizes = np.abs(values)
    falling = np.sort(sizes)[::-1]
    threshold = np.max((np.cumsum(falling) - radius) / np.arange(1, len(sizes) + 1))
    return np.asarray(np.sign(values) * np.maximum(sizes - max(threshold, 0.0), 0))
