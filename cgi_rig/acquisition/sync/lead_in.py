"""What every mode asks of its lead-in: is there light, when does it come, and is it enough?"""

import numpy as np

from cgi_calibration.response import fit_gamma
from cgi_calibration.spikes import MAD_TO_SIGMA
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
    """How many refreshes the light is behind, and how well it then matches, from 0 to 1."""
    windows = np.lib.stride_tricks.sliding_window_view(volts, len(signs))
    matches = np.sign(windows - midpoint(volts)) @ signs / np.abs(signs).sum()
    # A slip splits the frames between two neighbouring delays.
    best = int(matches.argmax())
    beside = np.pad(matches, 1)[[best, best + 2]].max()
    return best, float(matches[best] + max(beside, 0))


def midpoint(volts: Array) -> float:
    """Halfway between black and white."""
    return float(np.mean(np.quantile(volts, [0.15, 0.85])))


def seen_white(volts: Array, signs: Array) -> Array:
    """Which frames were white. The light is believed over the schedule, as the rig may slip."""
    white = volts > midpoint(volts)
    return np.asarray(white if 0.15 < white.mean() < 0.85 else signs > 0)


def check_clipping(clipped_share: Array, trace: Trace) -> None:
    if np.mean(clipped_share > 0) > 0.2:  # more frames than spikes could account for
        raise BenchError(
            f"clipping: The detector clips at {trace.stream.limit:g} {trace.stream.unit} on "
            f"{clipped_share.mean():.0%} of the samples of the first black and white frames: turn "
            "its gain down a step, and set gain_db to match."
        )


def check_contrast(volts: Array, white: Array, match: float, trace: Trace) -> tuple[float, float]:
    """The dark level and white's height above it, if the two can be told apart for certain."""
    dark, unit = float(np.median(volts[~white])), trace.stream.unit
    contrast = float(np.median(volts[white])) - dark
    noise = MAD_TO_SIGMA * float(np.median(np.abs(volts - dark - contrast * white)))
    distinct = abs(contrast) > max(_MIN_CONTRAST_SIGMAS * noise, trace.step_v / 2)
    if match < _MIN_MATCH and not distinct:
        raise BenchError(
            "no_signal: No light from the projector reaches the detector: it reads "
            f"{np.mean(volts):.3g} {unit} for black and white frames alike. Check that both are "
            "on and uncapped, that the patterns are on the projector's screen, and the "
            "detector's cable and channel."
        )
    if match < _MIN_MATCH:
        raise BenchError(
            f"The light changes, but not with the frames shown up to {1000 * MAX_LAG_S:.0f} ms "
            "before: switch off the projector's picture processing (use its game mode), and check "
            "that more light gives a higher reading."
        )
    if not distinct:
        raise BenchError(
            f"weak_signal: The light is too weak to find the frames in: white is {contrast:.2g} "
            f"{unit} above black, with {noise:.2g} {unit} of noise, and must be "
            f"{_MIN_CONTRAST_SIGMAS:.0f} times the noise. Turn the detector's gain up, or collect "
            "more light."
        )
    return dark, contrast


def measure_gamma(light: Array, slots: Array) -> float:
    """From the lead-in's greys, or 1 if it has none."""
    if uniform(GREYS[0]) not in slots:
        return 1.0
    levels = [np.median(light[slots == uniform(grey)]) for grey in GREYS]
    return fit_gamma(GREYS / 255, np.array(levels))


def measure_half_sum(light: Array, slots: Array) -> float:
    """By how much the two halves together exceed white."""
    return float(sum(np.median(light[slots == half]) for half in HALVES)) - 1


def is_marker(volts: Array, white: Array, contrast_v: float) -> bool:
    height_v = volts[white].min() - volts[~white].max()
    unevenness_v = max(np.ptp(volts[white]), np.ptp(volts[~white]))
    return bool(
        contrast_v / _LAMP_CHANGE < height_v < contrast_v * _LAMP_CHANGE
        and unevenness_v < _MARKER_TOLERANCE * height_v
    )
