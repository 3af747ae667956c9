"""Lag, settling time, refresh rate and slips, from the edges of black and white steps."""

import numpy as np

from cgi_calibration.estimate import Estimate, fit_line, mean_of, usual
from cgi_calibration.recording import Recording
from cgi_calibration.signal import Array
from cgi_calibration.stimuli import Kind
from cgi_calibration.timing import count_refreshes, fit_flips

SETTLING_TIME_CONSTANTS = float(np.log(1000))
_GROUPS = 5
_THRESHOLD = 0.3  # of the mean of white, which is below even the weakest colour's pulse
_CLEAR_SIGMAS = 5.0
_FIT_FLIPS = 400
_CLOCK_TIE_S = 1.6e-5


def refresh_period(flips_s: Array) -> tuple[Estimate, float]:
    """The period, and how much later than the promptest flips the usual one returns."""
    refreshes = count_refreshes(flips_s, fit_flips(flips_s[:_FIT_FLIPS]).period_s)
    period_s = fit_line(refreshes, flips_s)[1]
    lateness_s = np.diff(np.quantile(flips_s - period_s.value * refreshes, [0.02, 0.5]))[0]
    return period_s.widened(_CLOCK_TIE_S / refreshes[-1]), float(lateness_s)


def lag_and_settling(
    recording: Recording, dark: float, contrast: float
) -> tuple[Estimate, Estimate | None]:
    """From a flip to the first light, and the time to follow a step to 0.1%, in seconds.

    Where the edges cannot be made out, the lag is the rough one.
    """
    timing, sample_s = recording.timing, 1 / recording.light.rate_hz
    rough = Estimate(recording.delay_s, max(timing.period_s / 6, timing.reading_s / 2))
    if timing.reading_s:
        return rough, None
    # Both run from two refreshes into the dark to beyond the edge.
    offsets_s = np.arange(-2 * timing.period_s, 1.2 * timing.period_s, sample_s)
    rising = (_edges(recording, 1, offsets_s) - dark) / contrast
    falling = (_edges(recording, 0, -offsets_s) - dark) / contrast
    noise = np.median(np.std(np.diff(rising[:, : len(offsets_s) // 4]), axis=1)) / np.sqrt(2)
    blur = int(np.clip(np.ceil((_CLEAR_SIGMAS * noise / _THRESHOLD) ** 2), 1, len(offsets_s)))
    ripple = np.median([_blurred(wave, blur)[: len(wave) // 4].std() for wave in rising])
    if blur * sample_s > timing.period_s / 8 or ripple > _THRESHOLD / 4:
        return rough, None

    tails = np.array([_time_constant(_blurred(wave, blur)) for wave in falling]) * sample_s
    # A sharp edge still takes a sample to fall.
    tail_s = mean_of(np.sqrt(np.maximum(tails**2 - (0.45 * blur * sample_s) ** 2, 0)))
    settling_s = tail_s.widened(0.12 * blur * sample_s).times(SETTLING_TIME_CONSTANTS)

    onsets = np.array([_onset(_blurred(wave, blur), tail_s.value / sample_s) for wave in rising])
    lags_s = recording.delay_s + offsets_s[0] + sample_s * onsets
    if timing.vsync:
        lags_s += refresh_period(recording.flips_s)[1]
        return mean_of(lags_s).widened(blur * sample_s / 2), settling_s
    # Without vsync a flip waits up to a refresh, so the shortest waits give the lag.
    lags_s = np.sort(lags_s[usual(lags_s)])
    gap_s = float(np.ptp(lags_s)) / max(len(lags_s) - 1, 1)
    return Estimate(float(lags_s[0]) - gap_s, gap_s).widened(sample_s), settling_s


def count_slips(recording: Recording, lag_s: float) -> int:
    """How often the blinking light fell out of step with its frames, or back into step."""
    blinks = recording.where(Kind.BLINK)
    edges_s = recording.edges_s[blinks, None] + lag_s + [0, recording.timing.period_s]
    volts = recording.light.means(edges_s)[:, 0]
    wrong = (volts > np.mean(np.quantile(volts, [0.25, 0.75]))) != recording.indices(blinks)
    return int(np.count_nonzero(np.diff(wrong, prepend=False)))


def _edges(recording: Recording, index: int, offsets_s: Array) -> Array:
    """The light around each step to black or white. With vsync, medians of several steps."""
    flips_s = recording.edges_s[recording.where(Kind.STEP, index)] + recording.delay_s
    half_s = 0.5 / recording.light.rate_hz
    waves = recording.light.means((flips_s[:, None] + offsets_s)[..., None] + [-half_s, half_s])
    if not recording.timing.vsync:
        return waves[..., 0]
    groups = min(_GROUPS, len(waves) // 3)
    return np.array([np.median(waves[group::groups, :, 0], axis=0) for group in range(groups)])


def _blurred(wave: Array, samples: int) -> Array:
    return np.convolve(wave, np.ones(samples) / samples, "same")


def _crossing(wave: Array, level: float) -> float:
    """Where a wave first rises above a level, in samples and parts of one."""
    after = max(int(np.argmax(wave > level)), 1)
    rise = wave[after] - wave[after - 1]
    return after - (float(np.clip((wave[after] - level) / rise, 0, 1)) if rise > 0 else 0.0)


def _time_constant(backwards: Array) -> float:
    """How long the light takes to fall from the threshold to 1/e of it, in samples."""
    high = _crossing(backwards, _THRESHOLD)
    tail = backwards[: int(np.ceil(high)) + 2]
    return high - (len(tail) - 1 - _crossing(-tail[::-1], -_THRESHOLD / np.e))


def _onset(wave: Array, time_constant: float) -> float:
    """The start of the rise, less the time that the detector took to reach the threshold."""
    peak = max(float(np.quantile(wave, 0.97)), 1.0)
    return _crossing(wave, _THRESHOLD) + time_constant * float(np.log1p(-_THRESHOLD / peak))
