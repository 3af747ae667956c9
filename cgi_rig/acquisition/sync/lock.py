"""Finding the frames for the first time, from the preamble."""

from dataclasses import dataclass

import numpy as np

from cgi_calibration.hum import Hum
from cgi_calibration.response import fit_gamma
from cgi_calibration.signal import Array, bin_edges
from cgi_calibration.spikes import MAD_TO_SIGMA
from cgi_calibration.timing import Grid, count_refreshes, find_boundary, fit_flips
from cgi_rig.acquisition.schedule import BLACK, GREYS, WHITE, uniform
from cgi_rig.acquisition.sync.levels import BINS, FINE_BINS, HumFree, Levels, mend
from cgi_rig.acquisition.sync.trace import Trace
from cgi_rig.errors import BenchError

MAX_LAG_S = 0.25
_MIN_CONTRAST_SIGMAS = 10.0
_MIN_MATCH = 0.7


@dataclass(frozen=True)
class Lock:
    """`pulse_train` is a white frame's light in `FINE_BINS` bins, with a mean of 1.

    `frames` are the black and white frames as the light showed them, and `levels` their levels.
    """

    grid: Grid
    lag_s: float
    pulse_train: Array
    frames: Array
    levels: Levels
    late_flips: int
    slipped: bool
    gamma: float


def find_lock(trace: Trace, frames: Array, flips_s: Array) -> Lock:
    """Period from the flips, phase from the light's edges, and lag from the order of its frames."""
    flipped = fit_flips(flips_s)
    period_s = flipped.period_s
    flip_refreshes = count_refreshes(flips_s, period_s)
    expected = np.repeat(frames, np.diff(flip_refreshes, append=flip_refreshes[-1] + 1))
    # Refresh 0 is the first whose light can hold the first frame, less one for a slip.
    refreshes = np.arange(len(expected) + int(MAX_LAG_S / period_s) + 2)
    grid = Grid(flipped.origin_s - 1.5 * period_s, period_s)
    signal = trace.signal(grid.origin_s, float(grid.start_s(refreshes[-1] + 2)))

    light = HumFree(signal, Hum())
    for _ in range(2):  # the hum is easier to fit once the frames are known, and the reverse
        boundary = find_boundary(light.binned(grid, refreshes[2:], FINE_BINS))
        lit = Grid(grid.origin_s + boundary * period_s, period_s)
        binned = light.binned(lit, refreshes, FINE_BINS)
        delay, match = _find_delay(binned.mean(axis=1), expected)
        window = refreshes[delay : delay + len(expected)]
        binned = binned[window]
        plain = _far_from_greys(expected)
        white = _brighter_half(binned.mean(axis=1), expected)
        train = np.median(binned[plain & white], axis=0) - np.median(binned[plain & ~white], axis=0)
        train = train / train.mean() if train.mean() > 0 else np.ones(FINE_BINS)
        light = HumFree.fitted(signal, lit, window, train)

    seen = np.where(white, WHITE, BLACK)[plain]
    starts_s = lit.start_s(window)
    binned = light.binned(lit, window, BINS)
    clipping = trace.clipping(signal).means(bin_edges(starts_s, period_s, 1))[:, 0]
    check_clipping(clipping[plain], trace.range_v)
    mended, spiked = mend(binned[plain], seen, train, trace.step_v)
    dark_v, contrast_v = check_contrast(mended, seen, match, trace.step_v)
    volts = binned.mean(axis=1)
    return Lock(
        grid=lit,
        lag_s=float(starts_s[0] - flipped.origin_s),
        pulse_train=train,
        frames=seen,
        levels=Levels(starts_s[plain], volts[plain], mended, spiked, clipping[plain] > 0),
        late_flips=int(np.count_nonzero(np.diff(flip_refreshes) > 1)),
        slipped=not np.array_equal(seen, expected[plain]),
        gamma=measure_gamma((volts - dark_v) / contrast_v, expected),
    )


def check_clipping(clipped_share: Array, range_v: float) -> None:
    if np.mean(clipped_share > 0) > 0.2:  # more frames than spikes could account for
        raise BenchError(
            f"The detector clips at {range_v:g} V on {clipped_share.mean():.0%} of the samples of "
            "the first black and white frames: turn its gain down a step, and set gain_db to match."
        )


def check_contrast(volts: Array, seen: Array, match: float, step_v: float) -> tuple[float, float]:
    """The dark level and white's height above it, if the two can be told apart for certain."""
    darks, whites = volts[seen == BLACK], volts[seen == WHITE]
    dark_v, contrast_v = float(np.median(darks)), float(np.median(whites) - np.median(darks))
    scatter = np.concatenate([darks - dark_v, whites - dark_v - contrast_v])
    noise_v = MAD_TO_SIGMA * float(np.median(np.abs(scatter)))
    distinct = contrast_v > max(_MIN_CONTRAST_SIGMAS * noise_v, step_v / 2)
    if match < _MIN_MATCH and not distinct:
        raise BenchError(
            f"No light from the projector reaches the detector: it reads {np.mean(volts):.3g} V "
            "for black and white frames alike. Check that both are on and uncapped, that the "
            "patterns are on the projector's screen, and the detector's cable and channel."
        )
    if match < _MIN_MATCH:
        raise BenchError(
            f"The light changes, but not with the frames shown up to {1000 * MAX_LAG_S:.0f} ms "
            "before: switch off the projector's picture processing (use its game mode), and check "
            "that more light gives a higher voltage."
        )
    if not distinct:
        raise BenchError(
            f"The light is too weak to find the frames in: white is {contrast_v:.2g} V above "
            f"black, with {noise_v:.2g} V of noise, and must be {_MIN_CONTRAST_SIGMAS:.0f} times "
            "the noise. Turn the detector's gain up, or collect more light."
        )
    return dark_v, contrast_v


def measure_gamma(light: Array, frames: Array) -> float:
    """From the preamble's greys, or 1 if it has none."""
    if uniform(GREYS[0]) not in frames:
        return 1.0
    levels = [np.median(light[frames == uniform(grey)]) for grey in GREYS]
    return fit_gamma(GREYS / 255, np.array(levels))


def _find_delay(volts: Array, expected: Array) -> tuple[int, float]:
    """How many refreshes the light is behind, and how well it then matches, from 0 to 1."""
    code = (expected == WHITE).astype(float) - (expected == BLACK)
    windows = np.lib.stride_tricks.sliding_window_view(volts, len(code))
    signs = np.sign(windows - np.mean(np.quantile(volts, [0.2, 0.85])))
    matches = signs @ code / np.abs(code).sum()
    # A slip splits the frames between two neighbouring delays.
    best = int(matches.argmax())
    beside = np.pad(matches, 1)[[best, best + 2]].max()
    return best, float(matches[best] + max(beside, 0))


def _brighter_half(volts: Array, expected: Array) -> Array:
    """Which frames were white. The light is believed over the schedule, as the rig may slip."""
    white = volts > np.mean(np.quantile(volts, [0.15, 0.85]))
    return np.asarray(white if 0.15 < white.mean() < 0.85 else expected == WHITE)


def _far_from_greys(expected: Array) -> Array:
    grey = (expected != BLACK) & (expected != WHITE)
    return np.asarray(np.convolve(grey, np.ones(3), "same") == 0)
