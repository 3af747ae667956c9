"""Learning a bench from a lead-in: frames of known content, and the light that they gave.

Nothing is assumed of the display or the detector but that frames change once a refresh. The flips
give only a first guess at the period and the lag, and those that a schedule intends will do.
"""

from dataclasses import dataclass, replace

import numpy as np

from cgi_calibration import backlight
from cgi_calibration.alignment import (
    BLACK_KIND,
    MOST_CLOCK_ERROR,
    WHITE_KIND,
    KnownFrames,
    alignments,
)
from cgi_calibration.estimate import usual
from cgi_calibration.hum import Light, hum_degree
from cgi_calibration.plateaus import on_plateaus, pooled_train, sharpened
from cgi_calibration.readout import Readout, Trial, learn_readout
from cgi_calibration.signal import Array, Signal
from cgi_calibration.timing import Grid
from cgi_calibration.waveform import Waveform, changes_row_by_row

_BINS = 32
# Of white. Patterns differ by about 2% of white, so a black frame then spoils the next by a 30th.
_GOOD_ENOUGH = 0.0013
_NOISE_ALLOWED = 1.6  # times that of white frames that follow each other
_SOONER_WINDOWS = np.linspace(0, 0.3, 7)
_MOST_ADDED = 3.0
_STRAYS = 2
_SLOW = 0.15  # refreshes
_CLEARLY_BETTER = 1.5
_ROUGH_WINDOWS, _FINE_WINDOWS = np.linspace(-0.75, 0.25, 9), np.linspace(-0.1, 0.1, 21)


@dataclass(frozen=True, eq=False)
class BenchModel:
    """Refresh 0 of the `grid` is about where the lead-in's light began.

    `polarity` is −1 if more light reads lower. `shown` is the refresh of the lead-in that each from
    0 on showed, and `rows` are those in which a frame ended. `noise` is that of steady white, as a
    share of its `contrast` with black. `black_error` is the scatter of the black frames, which no
    lamp's flicker adds to. `pulses_hz` is that of a dimmed backlight. If those pulses'
    heights are what is read, `ungated` is the model of the trace itself, which has the hum. If
    they are too fast for that, frames are timed by the edges of their pulse `train`.
    """

    grid: Grid
    polarity: float
    light: Light
    trial: Trial
    waveform: Waveform
    shown: Array
    rows: Array
    scans: bool
    contrast: float = 0.0
    noise: float = 0.0
    black_error: float = np.inf
    pulses_hz: float | None = None
    ungated: BenchModel | None = None
    train: Array | None = None

    @property
    def readout(self) -> Readout:
        return self.trial.readout

    @property
    def accurate(self) -> bool:
        """Whether a frame reads the same whatever came before and after it, but for noise."""
        allowed = np.hypot(_GOOD_ENOUGH, _NOISE_ALLOWED * self.noise)
        return bool(self.trial.error < allowed or self.black_error < _GOOD_ENOUGH)

    @property
    def crosstalk(self) -> float:
        """The share of a step between frames that is left in their levels."""
        return min(
            float(np.sqrt(max(self.trial.error**2 - self.noise**2 / 2, 0))), self.black_error
        )

    @property
    def ends_s(self) -> Array:
        return self.grid.start_s(self.rows + 1)


def learn_bench(signal: Signal, known: KnownFrames, flips: Grid, lag_s: float) -> BenchModel | None:
    """None if no light that comes up to `lag_s` after the flips goes with the frames."""
    margin = 2 + round(MOST_CLOCK_ERROR * len(known.kinds))
    refreshes = np.arange(-margin, len(known.kinds) + lag_s / flips.period_s + margin - 1)
    starts_s, bins = flips.start_s(refreshes), _bins(signal, flips.period_s)
    light = Light(signal)
    for _ in range(2):
        flat = np.full((bins, 1), bins**-0.5)
        light = light.refitted(starts_s, flips.period_s, flat, hum_degree(np.ptp(starts_s)))
    best = _best(light, known, flips, refreshes, gated=False)
    if best is None:
        return None
    upright, lit = best.light.signal, _lit(best, known)
    contrast = float(np.abs(best.waveform.response).sum(axis=0).mean())
    if not (pulses_hz := backlight.find_pulses_hz(upright, lit, contrast, best.grid.period_s)):
        return best
    best = replace(best, pulses_hz=pulses_hz)
    # The pulses may have passed for hum.
    lights = [Light(upright), *[best.light] * bool(best.light.hum.present)]
    models = [_gated(replace(best, light=light), known, flips, refreshes) for light in lights]
    return min(filter(None, models), key=lambda model: model.trial.error, default=best)


def _gated(
    plain: BenchModel, known: KnownFrames, flips: Grid, refreshes: Array
) -> BenchModel | None:
    """A model that reads the light only while a backlight's pulses are on, if that is better."""
    period_s = plain.grid.period_s
    light, pulses_hz = backlight.gated(plain.light, plain.pulses_hz or 0.0, period_s)
    if light.gate:
        model = _for_binary(plain, known, light, 1 / (pulses_hz * period_s))
        train = pooled_train(light, model.grid.start_s(model.rows), model.grid.period_s)
        return replace(model, pulses_hz=pulses_hz, train=train) if model.light.gate else None
    slow = _best(light, known, flips, refreshes, gated=True)
    if slow and (slow.scans or slow.trial.error < plain.trial.error):
        slow = _scaled(slow, plain.contrast)
        return replace(slow, polarity=plain.polarity, pulses_hz=pulses_hz, ungated=plain)
    return None


def _bins(signal: Signal, period_s: float) -> int:
    return int(np.clip(signal.rate_hz * period_s, 8, _BINS))


def _best(
    light: Light, known: KnownFrames, flips: Grid, refreshes: Array, *, gated: bool
) -> BenchModel | None:
    """The first that is accurate, of the ways in which the frames may lie in the light."""
    best = None
    for grid, polarity, shown in alignments(light, known, flips, refreshes):
        hum = replace(light.hum, terms=polarity * light.hum.terms)
        model = _refined(Light(light.signal.times(polarity), hum), known, grid, shown, gated)
        if best is None or model.trial.error < best.trial.error:
            best = replace(model, polarity=polarity)
        if best.accurate and best.trial.error < 0.1:
            break
    return best


def _refined(light: Light, known: KnownFrames, grid: Grid, shown: Array, gated: bool) -> BenchModel:
    """The levels give the waveform, that gives the hum and the timing, and those better levels."""
    refreshes, hold = np.arange(len(shown)), known.hold
    rows = np.flatnonzero(shown % hold == hold - 1)[1:-1]
    kinds, bins = known.kinds[shown], _bins(light.signal, grid.period_s)
    degree = hum_degree(len(shown) * grid.period_s)
    greys = kinds[:, None] == np.unique(known.kinds[known.grey])

    binned = light.binned(grid.start_s(refreshes), grid.period_s, bins)
    scans = changes_row_by_row(binned, known.guesses[shown], known.halves[shown])

    def trial_of(windows: list[Readout], settling: int = 0) -> Trial:
        frames = grid.start_s(rows + 1), grid.period_s, kinds[rows]
        left = settling if scans else None
        return learn_readout(light, *frames, windows, may_droop=not gated, settling=left)

    def waveform_of(trial: Trial) -> tuple[Waveform, Array]:
        levels = np.bincount(kinds[rows], trial.shares) / np.bincount(kinds[rows]).clip(1)
        shares = levels[kinds.clip(max=len(levels) - 1)].clip(0, 1)
        binned = light.binned(grid.start_s(refreshes), grid.period_s, bins)
        return Waveform.fitted(binned, shares, greys, degree), shares

    for _ in range(4):
        waveform, shares = waveform_of(trial_of([Readout(1, -0.25 * (hold > 1))]))
        starts_s = grid.start_s(refreshes)
        at_rest_s = starts_s[shown % hold == hold - 1]
        if not gated:
            light = light.refitted(at_rest_s, grid.period_s, waveform.shapes, degree)
        slope = _drift(light, waveform, grid, shares, kinds, hold)
        grid = Grid(float(grid.start_s(-slope * refreshes.mean())), grid.period_s * (1 + slope))
        if abs(slope) * len(shown) < 0.001:
            break

    grid = grid if scans else sharpened(grid, light, refreshes)
    if hold > 1:
        lengths = range(max(1, hold - 3), hold + 1)
        rough = trial_of([Readout(n, late) for n in lengths for late in _ROUGH_WINDOWS]).readout
        trial = trial_of([Readout(rough.length, rough.late + late) for late in _FINE_WINDOWS])
        if scans:  # only now, or corrections would draw the window into the scan
            sooner = trial.readout.late - _SOONER_WINDOWS
            trial = trial_of([Readout(rough.length, late) for late in sooner], hold - 1)
    else:
        sharp = _sharpest_window(light, grid, rows, shares[rows])
        slow = waveform.fading_refreshes() > _SLOW  # its edges then seem later than they are
        trial = trial_of([Readout(1, sharp + late) for late in (0, -0.25)[: 1 + slow]])
    # From here on the grid's refreshes begin with the window.
    grid = Grid(float(grid.start_s(np.array(trial.readout.late))), grid.period_s)
    trial = replace(trial, readout=replace(trial.readout, late=0.0))
    model = BenchModel(grid, 1.0, light, trial, waveform_of(trial)[0], shown, rows, scans)
    model = _with_steady_noise(model, known, 1.0 if gated or scans else _MOST_ADDED)
    return model if gated else _for_binary(model, known, light, 0.0)


def _for_binary(model: BenchModel, known: KnownFrames, light: Light, cycle: float) -> BenchModel:
    """A better readout, if there is one, for patterns without greys. `cycle` is the gate's."""
    grid, rows, trial = model.grid, model.rows, model.trial
    kinds = known.kinds[model.shown]
    if not known.binary or model.scans:
        return model

    def trial_of(window: Readout, settling: int | None = None) -> Trial:
        return learn_readout(
            light, grid.start_s(rows + 1), grid.period_s, kinds[rows], [window], settling=settling
        )

    if known.hold == 1:
        rows = np.arange(1, len(kinds) - 1)
        grid = sharpened(grid, light, rows)
        lit = np.intersect1d(kinds[rows], (WHITE_KIND, *known.kinds[known.grey]))
        alike_s = (grid.start_s(rows[kinds[rows] == kind]) for kind in lit)
        window = on_plateaus(light, alike_s, grid.period_s, cycle)
        if (
            window
            and (clear := trial_of(window)).error * (_CLEARLY_BETTER if cycle else 1) < trial.error
        ):
            model = replace(model, grid=grid, light=light, trial=clear, rows=rows)
    grid, trial, rows = model.grid, model.trial, model.rows
    if trial.readout.corrects and known.grey.any():  # that holds for one pulse train: dim nothing
        light, rows = model.light, rows[np.cumsum(known.grey[model.shown])[rows + 1] == 0]
        trial = trial_of(replace(trial.readout, droop_per_s=0.0))
        if not trial.readout.corrects:
            rows = model.rows
            trial = trial_of(replace(trial.readout, droop_per_s=0.0), settling=0)
    return _scaled(
        _with_steady_noise(replace(model, trial=trial, rows=rows), known), model.contrast
    )


def _scaled(model: BenchModel, contrast: float) -> BenchModel:
    readout = replace(model.readout, gain=model.readout.gain * contrast / model.contrast)
    return replace(model, trial=replace(model.trial, readout=readout), contrast=contrast)


def _drift(
    light: Light, waveform: Waveform, grid: Grid, shares: Array, kinds: Array, hold: int
) -> float:
    """By how much the period is too short. Edges are compared only with others of their kind, so
    that what the waveform has wrong is the same for all.
    """
    starts_s, slopes, weights = grid.start_s(np.arange(len(kinds))), [], []
    for before, after in ((BLACK_KIND, WHITE_KIND), (WHITE_KIND, BLACK_KIND)):
        edges = 1 + np.flatnonzero((kinds[:-1] == before) & (kinds[1:] == after))
        late = np.array(
            [
                waveform.lateness(
                    light, starts_s, grid.period_s, shares, slice(n - 1, n + min(hold, 3)), 0.3
                )
                for n in edges
            ]
        )
        first, second = np.triu_indices(len(edges), 1)
        weights += [*(edges[second] - edges[first])]
        slopes += [*((late[second] - late[first]) / (edges[second] - edges[first]))]
    return (
        float(np.quantile(slopes, 0.5, weights=weights, method="inverted_cdf")) if slopes else 0.0
    )


def _sharpest_window(light: Light, grid: Grid, rows: Array, shares: Array) -> float:
    """The small shift at which a plain mean has least of its neighbours' light."""
    shifts, wanted = np.linspace(-0.03, 0.03, 121), np.diff(shares)
    steps = np.diff(
        light.means(grid.start_s(rows[:, None] + shifts[:, None, None] + [0, 1]))[..., 0]
    )
    misses = np.abs(steps - np.outer(steps @ wanted / (wanted @ wanted), wanted))
    errors = np.sort(misses)[:, : -len(wanted) // 7].mean(axis=1)
    return float(shifts[errors <= 1.1 * errors.min()].mean())


def _with_steady_noise(
    model: BenchModel, known: KnownFrames, most_added: float = _MOST_ADDED
) -> BenchModel:
    """Corrections add noise of their own, but if it is much then a longer hold will do better."""
    readout, kinds = model.readout, known.kinds[model.shown[model.rows]]
    white = kinds == WHITE_KIND
    plain = replace(readout, taps=0 * readout.taps)
    levels = [
        each.levels(model.light, model.ends_s, model.grid.period_s)
        for each in (readout, plain, replace(plain, droop_per_s=0.0))
    ]
    wanted = np.diff(model.trial.shares)
    contrast = abs(np.diff(levels[0]) @ wanted / (wanted @ wanted)) + 1e-300
    for run in (4, 3, 2):  # white on both sides as well, where the lead-in has enough of that
        steady = np.convolve(white, np.ones(run), "valid") == run
        if steady.sum() >= 4:
            break
    steps = (np.diff(each)[(run - 1) // 2 :][: len(steady)][steady] for each in levels)
    corrected, *plains = (float(np.sqrt(np.mean(s[usual(s)] ** 2) / 2)) for s in steps)
    noise = float(np.clip(corrected, min(plains), most_added * min(plains)))
    # A panel rises otherwise than it falls, so there black frames tell only half.
    blacks = np.sort(np.diff(levels[0][kinds == BLACK_KIND]) ** 2)[:-_STRAYS]
    black_error = np.inf if model.scans else float(np.sqrt(2 * blacks.mean()) / contrast)
    return replace(
        model, contrast=float(contrast), noise=noise / float(contrast), black_error=black_error
    )


def _lit(model: BenchModel, known: KnownFrames) -> Array:
    """The likely share of white at each sample, or a share between the two where that changes."""
    signal, guesses = model.light.signal, known.guesses[model.shown]
    times_s = signal.start_s + np.arange(len(signal.samples)) / signal.rate_hz
    refreshes = np.floor((times_s - model.grid.origin_s) / model.grid.period_s).astype(int)
    lingering = np.maximum(guesses, 0.1 * np.maximum(np.roll(guesses, 1), np.roll(guesses, -1)))
    inside = (refreshes >= 0) & (refreshes < len(guesses))
    return np.where(inside, lingering[refreshes.clip(0, len(guesses) - 1)], 0.1)
