"""What kind of bench a lead-in has shown, in plain figures."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.alignment import BLACK_KIND, WHITE_KIND, KnownFrames
from cgi_calibration.bench_model import BenchModel
from cgi_calibration.signal import Signal

_CLEAR = 0.025  # of white: with more noise, a tail cannot be made out


@dataclass(frozen=True)
class Traits:
    """A frame stays up for `hold` refreshes. A display that `scans` changes row by row.

    `fading_s` is the time constant of a slow detector, and `coupling_hz` the corner of AC coupling.
    `pulses_hz` is that of a backlight that is dimmed by switching. `noise` is that of white as it
    is read, and `aliasing` what sampling adds to its plain mean; both are shares of white.
    """

    hold: int = 1
    scans: bool = False
    inverted: bool = False
    fading_s: float = 0.0
    coupling_hz: float = 0.0
    pulses_hz: float | None = None
    aliasing: float = 0.0
    noise: float = 0.0


def traits_of(model: BenchModel, known: KnownFrames) -> Traits:
    period_s = model.grid.period_s
    clear = model.noise * known.hold < _CLEAR
    slow = (model.readout.corrects or known.hold > 1) and not model.scans and clear
    return Traits(
        known.hold,
        model.scans,
        model.polarity < 0,
        model.waveform.fading_refreshes() * period_s if slow else 0.0,
        float(model.readout.droop_per_s) / (2 * np.pi),
        model.pulses_hz,
        _aliasing(model, known),
        model.noise,
    )


def _aliasing(model: BenchModel, known: KnownFrames) -> float:
    """The noise of a white frame that comes of sampling sharp pulses at points.

    An edge of height h falls anywhere between two samples, and so adds h²/12 to the variance of
    their sum. It adds 2h² to the sum of their squared second differences.
    """
    signal, period_s = model.light.signal, model.grid.period_s
    bends = Signal(np.diff(signal.samples, 2) ** 2, signal.rate_hz, signal.start_s)
    kinds, length = known.kinds[model.shown][model.rows], model.readout.length
    means = bends.means(model.ends_s[:, None] + period_s * np.array([-0.95, -0.05]))[:, 0]
    white, black = (np.median(means[kinds == kind]) for kind in (WHITE_KIND, BLACK_KIND))
    noise = np.sqrt(max(white - black, 0) / (24 * length * period_s * signal.rate_hz))
    return 0.0 if model.pulses_hz else float(noise / model.contrast)
