"""Which level belongs to which frame of a block, and the risk that it is another's.

The display may have repeated or skipped any refresh. Every way in which it can have done so is
weighed against the light: a repeat reads as the refresh before it, a black or white frame reads as
that, a pair adds up to white, and a dimmed pattern is darker than its neighbours.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cgi_calibration.slips import Evidence, lag_chances, normal
from cgi_rig.acquisition.schedule import BLACK, DIM, MARKER, WHITE, Block
from cgi_rig.acquisition.sync.locator import MOST_SLIPS, Levels, Timeline
from cgi_rig.patterns.source import Array

_LAGS = np.arange(2 * MOST_SLIPS + 1)
_ROUGHNESS = 0.02  # of white, in levels that are scaled by a block's two markers alone
_LEAST_NOISE, _LEAST_CROSSTALK = 3e-4, 5e-4  # a lead-in cannot vouch for less
_NOISE_MARGIN = 1.3
_SPIKE = 0.08  # of white: what one usually adds to a level
_STRAY = 1e-4  # the density of a black or white frame that reads as something else
_ANY_LEVEL = 0.02  # the share of patterns that are unlike the others
_ODD_SUMS = 0.1
_NEAR_LATE_FLIP, _LATE_REACH = 0.1, 4  # a queue of frames may move its repeat by a few
_UNLIKELY_START = 0.01
_WRONG_PATCH = 1e-12
_SAME_SIGMAS = 4.0
_FOR_THE_LIKELIEST, _FOR_ITS_PLACE = 0.005, 5e-5  # risks taken to read a frame where it should be
_RESTLESS = 1e-4  # the chance that a repeat is not still


@dataclass(frozen=True)
class Expectation:
    """What is known before a block. Levels are shares of white.

    `noise` gives that of a level, as far as its neighbours do not share it, and `dim` is a dimmed
    white. The rate is that of slips, for each refresh.
    """

    noise: Callable[[Array], Array]
    crosstalk: float
    dim: float
    slip_rate: float

    def repeat_spread(self, shares: Array) -> Array:
        """By how much each level may differ from the one before, if it only repeats that."""
        steps = np.abs(np.diff(np.pad(shares, (2, 1), "edge")))
        leak = max(self.crosstalk, _LEAST_CROSSTALK) * (steps[:-2] + steps[2:])
        noise = _NOISE_MARGIN * np.sqrt(2) * self.noise(shares)
        return np.asarray(np.sqrt(noise**2 + leak**2 + _LEAST_NOISE**2))


@dataclass(frozen=True)
class Match:
    """The row of each frame's level, and its risk. The host did not see the `slips`."""

    rows: Array
    risks: Array
    slips: int = 0


def match(block: Block, levels: Levels, timeline: Timeline, expected: Expectation) -> Match:
    ends = timeline.ends
    if not timeline.markers:
        return Match(ends + MOST_SLIPS, np.ones(len(ends)))
    shares = _rough_shares(levels.volts, timeline)
    due = np.arange(len(shares))[:, None] - _LAGS
    outside, due = (due < 0) | (due >= len(timeline.frames)), due.clip(0, len(timeline.frames) - 1)
    weigh = _of_each_refresh if block.hold == 1 else _of_held_frames
    follows, repeats, skips = weigh(block, shares, levels, timeline, due, expected)
    late = timeline.late[due] & ~outside
    follows = np.where(late & (block.hold == 1), repeats, follows)
    if timeline.blinked is not None:
        changed = np.where(timeline.blinked, 1, _WRONG_PATCH)[:, None]
        stayed = np.where(timeline.blinked, _WRONG_PATCH, 1)[:, None]
        follows = follows * np.where(late, stayed, changed)
        repeats, skips = repeats * stayed, skips * np.where(np.roll(late, -1, axis=1), 1, stayed)
    follows, repeats, skips = (np.where(outside, 1.0, e) for e in (follows, repeats, skips))
    follows[0] *= _UNLIKELY_START ** np.abs(_LAGS - MOST_SLIPS)

    near = np.convolve(late[:, MOST_SLIPS], np.ones(2 * _LATE_REACH + 1), "same") > 0
    chances = lag_chances(
        Evidence(follows, repeats, skips), np.where(near, _NEAR_LATE_FLIP, expected.slip_rate)
    )
    rows = ends[:, None] + _LAGS
    if block.hold == 1:
        showing = np.where(outside, np.nan, block.slots[timeline.frames[due]])
        risks = np.sum((showing[rows] != block.slots[:, None, None]) * chances[rows], axis=2)
    else:
        risks = _held_risks(
            shares[rows], chances[rows, _LAGS], block.hold - timeline.least_hold, expected
        )
    # Of uniform frames that follow each other, each is to keep its own level.
    liked = np.where(
        block.slots[:, None] < 0, _FOR_THE_LIKELIEST, _FOR_ITS_PLACE * (block.hold > 1)
    )
    best = np.argmin(risks - liked * chances[rows, _LAGS], axis=1)
    own = slice(MOST_SLIPS + block.hold * (len(MARKER) - 1), -MOST_SLIPS - 1)
    slips = int(np.count_nonzero((np.diff(chances.argmax(axis=1)) * ~near[1:])[own]))
    if block.hold > 1:  # between the markers, levels are too alike to be sure
        shifts = [shift for _, shift in timeline.markers]
        slips = 1 if None in shifts else int(np.ptp(np.array(shifts)))
    return Match(ends + best, risks[np.arange(len(ends)), best], slips)


def _rough_shares(volts: Array, timeline: Timeline) -> Array:
    white, rows = MARKER == WHITE, np.arange(len(volts))
    places = [marker.mean() for marker, _ in timeline.markers]
    dark, bright = (
        np.interp(rows, places, [volts[marker[alike]].min() for marker, _ in timeline.markers])
        for alike in (~white, white)
    )
    return np.asarray((volts - dark) / (bright - dark))


def _known_levels(slots: Array, expected: Expectation) -> Array:
    return np.select([slots == BLACK, slots == DIM], [0, expected.dim], 1.0)


def _known_and_paired(
    block: Block, shares: Array, earlier: Array, frames: Array, expected: Expectation, hold: int
) -> tuple[Array, Array, Array]:
    """For rows and lags with these `frames`: the density if a frame is uniform, whether it closes a
    pair, and the density of its sum with the `earlier` level.
    """
    slots, noise = block.slots, expected.noise(shares)[:, None]
    known = _known_levels(slots, expected)
    uniform = normal(shares[:, None] - known[frames], np.hypot(3 * noise, _ROUGHNESS), _STRAY)
    closes = np.zeros(len(slots), dtype=bool)
    if block.paired:
        closes[block.places[np.diff(block.places)[:, 0] == 1, 1]] = True
    if not closes.any():
        return uniform, closes[frames], uniform
    gains = block.gains(expected.dim)
    sums = shares[:, None] / gains[frames] + earlier[:, None] / gains[frames - 1]
    # The lamp's wander and the roughness of these levels are shared by pairs that are near.
    spread = np.hypot(expected.repeat_spread(shares)[:, None], _ROUGHNESS / 4)
    return uniform, closes[frames], normal(sums - 1, spread)


def _of_each_refresh(
    block: Block,
    shares: Array,
    levels: Levels,
    timeline: Timeline,
    due: Array,
    expected: Expectation,
) -> tuple[Array, Array, Array]:
    slots, frames, earlier = block.slots, timeline.frames[due], np.roll(shares, 1)
    uniform, closes, summed = _known_and_paired(block, shares, earlier, frames, expected, 1)
    gains = block.gains(expected.dim)
    nominal = frames[:, MOST_SLIPS]
    alone = _like_the_others(shares, gains[frames], slots[nominal] >= 0, gains[nominal], expected)
    alone = np.where(slots[frames] < 0, uniform, alone)
    rough = normal(shares[:, None] - _known_levels(slots, expected)[frames], _SPIKE, _STRAY)
    alone = np.where(levels.spiked[:, None], np.where(slots[frames] < 0, rough, 1.0), alone)
    alone[levels.clipped] = 1.0
    spiked, blind = (
        (flags | np.roll(flags, 1))[:, None] for flags in (levels.spiked, levels.clipped)
    )
    spread = np.hypot(expected.repeat_spread(shares)[:, None], _SPIKE * spiked)
    same = normal((shares - earlier)[:, None], spread)
    summed = np.where(spiked | blind, alone, summed)
    follows = np.where(closes, (1 - _ODD_SUMS) * summed + _ODD_SUMS * alone, alone)
    # Some patterns are all on or all off, and so read as the check frame before them.
    follows += _ANY_LEVEL * same * ((slots[frames - 1] < 0) & (slots[frames] >= 0))
    return follows, np.where(blind, alone, same), alone


def _like_the_others(
    shares: Array, gains: Array, patterns: Array, nominal_gains: Array, expected: Expectation
) -> Array:
    """The density of each level as a pattern's, with these gains: a Cauchy's, about the usual one.

    A slip may have swapped the dimmed and the others, so the usual level comes from both together.
    """
    both = np.sort(shares[patterns]) / np.sort(nominal_gains[patterns])
    usual = np.median(both, keepdims=True)
    width = max(np.quantile(np.abs(both - usual), 0.6), _ROUGHNESS / 4) + expected.noise(usual)
    misses = (shares[:, None] / gains - usual) / width
    return np.asarray(1 / (np.pi * width * gains * (1 + misses**2)) + _ANY_LEVEL)


def _of_held_frames(
    block: Block,
    shares: Array,
    levels: Levels,
    timeline: Timeline,
    due: Array,
    expected: Expectation,
) -> tuple[Array, Array, Array]:
    """A frame's level tells in its last refresh. A repeat is one more in which the light is still.

    The markers' edges have given their lags exactly.
    """
    frames, hold, spoilt = timeline.frames[due], block.hold, levels.spoilt
    earlier = np.roll(shares, hold)
    uniform, closes, summed = _known_and_paired(block, shares, earlier, frames, expected, hold)
    summed = np.where(closes, (1 - _ODD_SUMS) * summed + _ODD_SUMS, 1.0)
    summed[np.roll(spoilt, hold)] = 1.0
    last = np.diff(timeline.frames, append=-1) != 0
    known = np.where(block.slots[frames] < 0, uniform, summed)
    density = np.where(last[due] & ~spoilt[:, None], known, 1)
    for rows, shift in timeline.markers:
        if shift is not None:
            density[rows[1]] *= np.where(shift + MOST_SLIPS == _LAGS, 1, _WRONG_PATCH)

    # For each place in a frame, the chance that the light is still.
    places = np.arange(len(last)) - np.searchsorted(timeline.frames, timeline.frames)
    same = np.roll(np.diff(block.slots, append=-1) == 0, 1)[timeline.frames]
    least, nominal = timeline.least_hold, timeline.still[MOST_SLIPS:-MOST_SLIPS]
    usual = np.array(
        [
            (nominal[(places == k) & ~same].sum() + 0.5) / (np.sum((places == k) & ~same) + 1)
            for k in range(least)
        ]
    )
    chance = np.where(same | (places >= least), 1 - _ANY_LEVEL, usual[places.clip(max=least - 1)])
    blind = (spoilt | np.roll(spoilt, 1))[:, None]

    def seen(still: Array | float) -> Array:
        return np.where(blind, 1.0, np.where(timeline.still[:, None], still, 1 - still))

    # Wherever a slip falls, it is as if a frame's last refresh came twice, or another not at all.
    repeats, skips = seen(1 - _RESTLESS) * last[due] * hold, density * ~last[due - 1] / 2
    return density * seen(chance[due]), repeats, skips


def _held_risks(shares: Array, chances: Array, spare: int, expected: Expectation) -> Array:
    """For each frame, the risk that its level at each lag is wrong, given the chances of those."""
    chances = (chances + 1e-300) / (chances + 1e-300).sum(axis=1, keepdims=True)
    limit = _SAME_SIGMAS * np.hypot(np.sqrt(2) * expected.noise(shares), _LEAST_NOISE)
    differs = np.abs(shares[:, :, None] - shares[:, None, :]) > limit[:, :, None] * (spare == 0)
    early = _LAGS - _LAGS[:, None]
    risks = np.sum((differs & ((early < 0) | (early > spare))) * chances[:, None, :], axis=2)
    # A skip cuts a frame short, so that it has not come to rest as soon as it should have.
    below = np.cumsum(chances, axis=1)
    short = np.diff(below, axis=0, prepend=below[:1]).max(axis=1, keepdims=True)
    moved = np.abs(np.diff(shares, axis=0, prepend=shares[:1])) > limit
    sooner = chances.argmax(axis=1)[:, None] - _LAGS
    risks += short * moved * (sooner >= spare)
    return np.where((sooner >= 0) & (sooner <= spare), risks, 1.0)
