"""Mains hum, measured underneath the frames."""

from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import null_space

from cgi_calibration.signal import Array, Signal, bin_edges

# Pick-up at the mains frequency; room light at twice that, and its first overtone.
LINES_HZ = np.array([50.0, 60.0, 100.0, 120.0, 200.0, 240.0])
_OFF_HZ = 0.6  # the most that a line strays
_SIGNIFICANT = 18.0  # χ² for a line, beside three for each of its terms
_ENVELOPE_S = 0.7
_FEW_FRAMES, _ALIKE = 4, 4.0  # frames with up to so many times the power of the few quietest


def hum_degree(seconds: float) -> int:
    """That of a series which follows the mains for so long."""
    return 1 + round(seconds / _ENVELOPE_S)


@dataclass(frozen=True, eq=False)
class Hum:
    """Σ Re[a(u)·e^(2πi·f·t)], with t from `centre_s` and u = t / `reach_s`.

    The mains wanders, so each line's a is a Legendre series, given by a column of `terms`.
    `lines_hz` are all the lines that were looked for, and those not found have no terms.
    """

    lines_hz: Array = field(default_factory=LINES_HZ.copy)
    present: tuple[int, ...] = ()
    terms: Array = field(default_factory=lambda: np.empty((1, 0), complex))
    centre_s: float = 0.0
    reach_s: float = 1.0

    def strongest(self) -> tuple[float | None, float]:
        """The frequency and the amplitude of the strongest line, if there is any."""
        if not self.present:
            return None, 0.0
        line = int(np.abs(self.terms[0]).argmax())
        return float(self.lines_hz[self.present[line]]), float(abs(self.terms[0, line]))

    def tuned_hz(self) -> Array:
        """Where to look next. A line that is off frequency turns in phase."""
        lines_hz = self.lines_hz.copy()
        if self.present:
            turning = np.imag(self.terms[1] / self.terms[0]) / self.reach_s
            lines_hz[list(self.present)] += turning / (2 * np.pi)
        return np.clip(lines_hz, LINES_HZ - _OFF_HZ, LINES_HZ + _OFF_HZ)

    def area(self, times_s: Array) -> Array:
        """The integral that has no mean, by parts."""
        since_s, area = times_s - self.centre_s, np.zeros(np.shape(times_s))
        for line, terms in zip(self.present, self.terms.T, strict=True):
            turn = 2j * np.pi * self.lines_hz[line]
            series = legendre.legsub(terms, legendre.legder(terms) / (turn * self.reach_s)) / turn
            envelope = legendre.legval(np.clip(since_s / self.reach_s, -1.1, 1.1), series)
            area += np.real(envelope * np.exp(turn * since_s))
        return area


@dataclass(frozen=True, eq=False)
class Light:
    """A trace less its hum. A `gate` is a weight for each sample, and the light times that."""

    signal: Signal
    hum: Hum = field(default_factory=Hum)
    gate: tuple[Signal, Signal] | None = None

    def area(self, times_s: Array) -> Array:
        return np.asarray(self.signal.area(times_s) - self.hum.area(times_s))

    def means(self, edges_s: Array) -> Array:
        return np.asarray(np.diff(self.area(edges_s)) / np.diff(edges_s))

    def weighed(self, edges_s: Array) -> tuple[Array, Array]:
        """The weight between each edge and the next, and the light's integral with that weight."""
        if not self.gate:
            return np.diff(edges_s), np.diff(self.area(edges_s))
        return np.diff(self.gate[0].area(edges_s)), np.diff(self.gate[1].area(edges_s))

    def sampled(self) -> Signal:
        signal = self.signal
        edges_s = signal.start_s + np.arange(len(signal.samples) + 1) / signal.rate_hz
        return Signal(self.means(edges_s), signal.rate_hz, signal.start_s)

    def binned(self, starts_s: Array, length_s: float, bins: int) -> Array:
        return self.means(bin_edges(starts_s, length_s, bins))

    def refitted(self, starts_s: Array, length_s: float, shapes: Array, degree: int) -> Light:
        """With the hum that the frames at these times show, if their own light has these `shapes`.

        Those are orthonormal columns, and only what has another shape is fitted. A hum on a
        harmonic of the frame rate may look much like them, but then it adds nothing to a frame.
        """
        edges_s = bin_edges(starts_s, length_s, len(shapes))
        binned = self.signal.means(edges_s)
        hum = _fit(binned, edges_s, shapes, self.hum.tuned_hz(), degree)
        return Light(self.signal, hum)


def _fit(binned: Array, edges_s: Array, shapes: Array, lines_hz: Array, degree: int) -> Hum:
    centre_s, reach_s = float(edges_s.mean()), float(np.ptp(edges_s)) / 2
    rows = np.concatenate([_waves(edges_s - centre_s, reach_s, lines_hz, degree), binned[None]])
    rows = (rows.reshape(-1, len(shapes)) @ _beside(shapes)).reshape(len(rows), len(binned), -1)
    spread = float(binned.var()) + 1e-30

    # A first fit shows which frames are quiet: black ones, and none with a spike.
    rough = _Lines(rows, 2 * (degree + 1), spread)
    _, terms, used = rough.solve(rough.choose())
    power = np.minimum(
        *(
            np.mean(left**2, axis=1)
            for left in (rows[-1], rows[-1] - np.tensordot(terms, rows[used], 1))
        )
    )
    least = _ALIKE * np.sort(power)[:_FEW_FRAMES].max() + 1e-4 * np.median(power) + 1e-300
    # Sampling a pulse train makes lines of its own, but only where there is light.
    present = _Lines(rows[:, power <= least], rough.each, spread).choose()
    weighted = rows * np.sqrt(least / np.maximum(power, least))[:, None]
    terms = _Lines(weighted, rough.each, spread).solve(present)[1]
    cosines, sines = terms.reshape(len(present), 2, degree + 1).transpose(1, 2, 0)
    return Hum(lines_hz, tuple(present), cosines - 1j * sines, centre_s, reach_s)


class _Lines:
    """A least-squares fit of the last of some rows by the others, of which a line has `each`."""

    def __init__(self, rows: Array, each: int, spread: float) -> None:
        flat = rows.reshape(len(rows), -1)
        self._products, self._size, self.each, self._spread = (
            flat @ flat.T,
            flat.shape[1],
            each,
            spread,
        )

    def solve(self, lines: list[int]) -> tuple[float, Array, Array]:
        """What is left, the terms, and their rows. No line is far stronger than the whole trace."""
        used = (self.each * np.array(lines, dtype=int)[:, None] + np.arange(self.each)).ravel()
        gram, projection = self._products[np.ix_(used, used)], self._products[used, -1]
        left = energy = self._products[-1, -1]
        for _ in range(2):
            ridge = max(left / self._size / self._spread, 1e-9)
            terms = np.linalg.solve(gram + ridge * np.eye(len(used)), projection)
            left = max(energy - terms @ projection, 1e-13 * energy + 1e-300)
        return float(left), terms, used

    def choose(self) -> list[int]:
        """One line at a time: over a short trace, two neighbours can stand in for each other."""
        present, left = list[int](), float(self._products[-1, -1])
        while trials := {
            k: self.solve([*present, k])[0] for k in range(len(LINES_HZ)) if k not in present
        }:
            best = min(trials, key=trials.__getitem__)
            freedom = max(self._size - self.each * (len(present) + 1), self._size / 2)
            if left - trials[best] <= (_SIGNIFICANT + 3 * self.each) * trials[best] / freedom:
                break
            present.append(best)
            left = trials[best]
        return present


def _beside(shapes: Array) -> Array:
    """Orthonormal columns for all other shapes, less the end bins, into which neighbours leak."""
    return np.asarray(null_space(np.vstack([shapes.T, np.eye(len(shapes))[[0, -1]]]), rcond=1e-6))


def _waves(edges_s: Array, reach_s: float, lines_hz: Array, degree: int) -> Array:
    """The terms of every line, averaged over each bin, as (terms, rows, bins)."""
    width_s = edges_s[0, 1] - edges_s[0, 0]
    within_s = width_s * (np.arange(edges_s.shape[1] - 1) + 0.5)
    turns = 2j * np.pi * lines_hz[:, None]
    at_start = np.sinc(lines_hz * width_s)[:, None] * np.exp(turns * edges_s[:, 0])
    waves = at_start[:, :, None] * np.exp(turns * within_s)[:, None, :]
    series = np.moveaxis(legendre.legvander((edges_s[:, :1] + within_s) / reach_s, degree), 2, 0)
    terms = np.stack([waves.real, waves.imag], axis=1)[:, :, None] * series
    return np.asarray(terms.reshape(-1, *series.shape[1:]))
