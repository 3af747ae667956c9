"""What every mode asks of its lead-in: is there light, when does it come, and is it enough?"""

import numpy as np

from cgi_calibration.bench_model import BenchModel
from cgi_calibration.estimate import MAD_TO_SIGMA, Estimate
from cgi_calibration.response import fit_gamma
from cgi_calibration.signal import Signal
from cgi_calibration.timing import Grid, count_refreshes, fit_flips
from cgi_rig.acquisition.report import MAX_LAG_S
from cgi_rig.acquisition.schedule import BLACK, GREYS, HALVES, WHITE, uniform
from cgi_rig.acquisition.sync.trace import Trace
from cgi_rig.errors import BenchError
from cgi_rig.patterns.source import Array

_MIN_CONTRAST_SIGMAS = 10.0
_MIN_MATCH = 0.7
_MARKER_TOLERANCE = 0.3
_LAMP_CHANGE = 2.0
_WILD = 0.2
_STILL = 0.45  # white noise gives 0.3


def as_refreshed(frames: Array, flips_s: Array) -> tuple[Grid, Array]:
    """The grid of the flips, and the frames with those that were up for longer repeated."""
    grid = fit_flips(flips_s)
    refreshes = count_refreshes(flips_s, grid.period_s)
    return grid, np.repeat(frames, np.diff(refreshes, append=refreshes[-1] + 1), axis=0)


def signs_of(frames: Array) -> Array:
    """1 for a white frame, −1 for a black one, and 0 for a probe."""
    return np.asarray((frames == WHITE).all(axis=1) * 1.0 - (frames == BLACK).all(axis=1))


def far_from_probes(signs: Array) -> Array:
    return np.asarray(np.convolve(signs == 0, np.ones(3), "same") == 0)


def find_delay(volts: Array, signs: Array) -> tuple[int, float]:
    """How many refreshes the light is behind, and how well it then matches, from −1 to 1."""
    windows = np.lib.stride_tricks.sliding_window_view(volts, len(signs))
    matches = np.sign(windows - midpoint(volts)) @ signs / np.abs(signs).sum()
    # A slip splits the frames between two neighbouring delays.
    best = int(np.abs(matches).argmax())
    sign = np.sign(matches[best])
    beside = (sign * np.pad(matches, 1))[[best, best + 2]].max()
    return best, float(matches[best] + sign * max(beside, 0))


def midpoint(volts: Array) -> float:
    """Halfway between black and white."""
    return float(np.mean(np.quantile(volts, [0.15, 0.85])))


def seen_white(volts: Array, signs: Array) -> Array:
    """Which frames were white. The light is believed over the schedule, as the rig may slip."""
    white = volts > midpoint(volts)
    return np.asarray(white if 0.15 < white.mean() < 0.85 else signs > 0)


def check_clipping(clipped_share: Array, trace: Trace) -> None:
    if np.mean(clipped_share > 0) > 0.2:  # more frames than spikes could account for
        at = f" at {limit:g} {trace.stream.unit}" if (limit := trace.stream.limit) else ""
        raise BenchError(
            f"clipping: The detector clips{at} on {clipped_share.mean():.0%} of the samples of the "
            "first black and white frames: turn its gain down a step, and set gain_db to match."
        )


def check_contrast(volts: Array, white: Array, match: float, trace: Trace) -> tuple[float, float]:
    """The dark level and white's height above it, if the two can be told apart for certain."""
    dark = float(np.median(volts[~white]))
    contrast = float(np.median(volts[white])) - dark
    noise = MAD_TO_SIGMA * float(np.median(np.abs(volts - dark - contrast * white)))
    distinct = abs(contrast) > max(_MIN_CONTRAST_SIGMAS * noise, trace.step_v / 2)
    if match < _MIN_MATCH:
        raise not_found(trace, float(np.mean(volts)), still=not distinct)
    if not distinct:
        raise too_weak(trace, contrast, noise)
    return dark, contrast


def stands_still(signal: Signal, period_s: float) -> bool:
    """Whether the light has nothing but noise and hum: its slow changes are then the smallest."""
    levels = signal.means(np.arange(signal.start_s, signal.end_s, period_s))
    slow = np.convolve(levels, np.hanning(9) / 4, "valid")
    return bool(slow.std() <= _STILL * np.diff(levels).std())


def is_no_fit(model: BenchModel, signal: Signal) -> bool:
    """Whether steady white scatters as no lamp does, and far beyond the samples' noise."""
    samples = signal.rate_hz * model.grid.period_s
    noise = MAD_TO_SIGMA * np.median(np.abs(np.diff(signal.samples))) / np.sqrt(2 * samples)
    return bool(model.noise > max(_WILD, _MIN_CONTRAST_SIGMAS * noise / model.contrast))


def not_found(trace: Trace, level: float, *, still: bool) -> BenchError:
    if still:
        return BenchError(
            "no_signal: No light from the projector reaches the detector: it reads "
            f"{level:.3g} {trace.stream.unit} for black and white frames alike. Check that both "
            "are on and uncapped, that the patterns are on the projector's screen, and the "
            "detector's cable and channel."
        )
    return BenchError(
        f"The light changes, but not with the frames shown up to {1000 * MAX_LAG_S:.0f} ms before: "
        "switch off the projector's picture processing (use its game mode), check that the "
        "patterns are on its screen, and shade the detector from other lights."
    )


def too_weak(trace: Trace, contrast: float, noise: float) -> BenchError:
    unit = trace.stream.unit
    return BenchError(
        f"weak_signal: The light is too weak to find the frames in: white is {contrast:.2g} {unit} "
        f"above black, with {noise:.2g} {unit} of noise. Turn the detector's gain up, or collect "
        "more light."
    )


def too_slow(held_s: float) -> BenchError:
    return BenchError(
        f"slow_detector: Frames run into each other even when each is up for {held_s:.1f} s: lower "
        "the detector's gain, remove any filter, and switch off the display's picture processing."
    )


def measure_gamma(light: Array, slots: Array) -> float:
    """From the lead-in's greys, or 1 if it has none."""
    if uniform(GREYS[0]) not in slots:
        return 1.0
    levels = [np.median(light[slots == uniform(grey)]) for grey in GREYS]
    return fit_gamma(GREYS / 255, np.array(levels))


def measure_half_sum(light: Array, slots: Array, noise: float) -> Estimate | None:
    """By how much two halves together exceed white, which has this `noise`."""
    pairs = [pair for pair in np.reshape(HALVES, (-1, 2)) if np.isin(pair, slots).all()]
    sums = [sum(np.median(light[slots == half]) for half in pair) for pair in pairs]
    return Estimate(float(np.median(sums)) - 1, noise / len(sums) ** 0.5) if sums else None


def is_marker(volts: Array, white: Array, contrast_v: float) -> bool:
    height_v = volts[white].min() - volts[~white].max()
    unevenness_v = max(np.ptp(volts[white]), np.ptp(volts[~white]))
    return bool(
        contrast_v / _LAMP_CHANGE < height_v < contrast_v * _LAMP_CHANGE
        and unevenness_v < _MARKER_TOLERANCE * height_v
    )
