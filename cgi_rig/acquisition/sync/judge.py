"""Turning a block's levels into readings, and deciding which of them are valid."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from cgi_calibration.estimate import Estimate
from cgi_calibration.signal import Array
from cgi_rig.acquisition.report import Reason
from cgi_rig.acquisition.schedule import BLACK, DIMMED, WHITE, Block
from cgi_rig.acquisition.sync.baseline import Shares
from cgi_rig.acquisition.sync.guards import Guards
from cgi_rig.acquisition.sync.locator import Levels
from cgi_rig.store.records import StoredBlock

_SUM_SIGMAS = 4.5
_PAIRS_FOR_MEDIAN = 9
_AGREE_SIGMAS = 4.0
_GREY_SUM_SLACK = 0.01  # of white: greys are only as linear as the gamma is right
_GREY_SLACK = 3e-4  # of white: hum is fitted less well under the pulse trains of greys


@dataclass(frozen=True)
class Measured:
    """A block, with for each slot its level, its share of white and the risk that it is another's.

    `seen` are the black and white slots that were found, and `odd` those of them that were not as
    foretold. A `reason` is against the whole block.
    """

    block: Block
    levels: Levels
    shares: Shares
    risks: Array
    seen: Array
    odd: Array
    reason: Reason | None

    def undimmed(self, dim: Estimate | None, crosstalk: float) -> Measured:
        """With the shares that the patterns have in full light, and all that is in their noise."""
        shares, steps = self.shares, np.diff(np.pad(self.shares.values, 1, "edge"))
        values, near = (
            shares.values,
            shares.near + crosstalk**2 * (steps[1:] ** 2 + steps[:-1] ** 2),
        )
        if dim and (dimmed := self.block.slots >= DIMMED).any():
            gains = self.block.gains(dim.value)
            values = values / gains
            near = (near + (dimmed * dim.uncertainty * values) ** 2) / gains**2
        return replace(self, shares=replace(shares, values=values, near=near))

    @property
    def plain_pairs(self) -> Array:
        """The places of sound pairs with no check frame in their middle."""
        places = self.block.places[~self.levels.spoilt[self.block.places].any(axis=1)]
        return np.asarray(places[np.diff(places).sum(axis=1) == 1])


class Judge:
    def __init__(self, guards: Guards, *, binary: bool) -> None:
        self._guards, self._binary = guards, binary
        self._spiked: dict[int, list[Array]] = {}

    def readings(self, measured: Measured, white_bucket: float) -> StoredBlock:
        shares, places, slots = measured.shares, measured.block.places, measured.levels.slots
        values = shares.values[places] @ np.array([1.0, -1.0])[: places.shape[1]]
        variance = shares.near[places].sum(axis=1) + shares.lamp[places[:, 0]] * values**2
        variance += shares.dark[places[:, 0]] * (not measured.block.paired)
        return StoredBlock(
            patterns=measured.block.patterns,
            buckets=white_bucket * values,
            noise=white_bucket * np.sqrt(variance),
            times_s=slots.centres_s[places[:, 0]],
            reasons=self._reasons(measured),
            start_s=float(slots.centres_s[0] - slots.width_s / 2),
            end_s=float(slots.centres_s[-1] + slots.width_s / 2),
        )

    def _reasons(self, measured: Measured) -> tuple[str | None, ...]:
        block, levels, guards = measured.block, measured.levels, self._guards
        if levels.clipped[block.slots == WHITE].mean() > 0.5:  # the lamp's level is unknown
            return (Reason.CLIPPED,) * len(block.places)
        if measured.reason:
            return (measured.reason,) * len(block.places)
        unmarked, jumped = _beside_odd_ones(measured)
        wrong_sum = self._wrong_sums(measured)
        # One wrong sum may come of a slip that has moved all between two check frames.
        stretches = np.cumsum(block.slots < 0)
        in_doubt = np.isin(stretches, stretches[wrong_sum])
        tolerated = [guards.tolerated_risk(block.hold, in_doubt=doubt) for doubt in (False, True)]
        faults = {
            Reason.CLIPPED: levels.clipped,
            Reason.SPIKE: self._spikes(measured),
            Reason.IN_DOUBT: measured.risks > np.take(tolerated, in_doubt),
            Reason.WRONG_SUM: wrong_sum & guards.need_frames,
            Reason.NO_MARKER: unmarked & guards.need_frames,
            Reason.LIGHT_JUMPED: jumped,
        }
        found = np.array([slots[block.places].any(axis=1) for slots in faults.values()])
        reasons = np.array([*faults, None], dtype=object)
        return tuple(reasons[np.where(found.any(axis=0), found.argmax(axis=0), -1)])

    def _wrong_sums(self, measured: Measured) -> Array:
        """A pair that has a check frame in its middle is guarded, and may add up to anything."""
        block, shares = measured.block, measured.shares
        wrong = np.zeros(len(block.slots), dtype=bool)
        if not (places := measured.plain_pairs).size:
            return wrong
        sums, variance = shares.values[places].sum(axis=1), shares.near[places].sum(axis=1)
        variance += shares.lamp[places[:, 0]] + 4 * shares.dark[places[:, 0]]
        usual = (
            ndimage.median_filter(sums, _PAIRS_FOR_MEDIAN, mode="mirror") if len(sums) > 4 else 1
        )
        slack = 0 if self._binary else _GREY_SUM_SLACK
        wrong[places[np.abs(sums - usual) > _SUM_SIGMAS * np.sqrt(variance) + slack]] = True
        return wrong

    def _spikes(self, measured: Measured) -> Array:
        """A "spike" that a pattern shows every time, alike, is its own pulse train."""
        block, shares, spiked = measured.block, measured.shares, measured.levels.spiked.copy()
        hit = spiked[block.places].any(axis=1)
        for pattern, places in zip(block.patterns[hit], block.places[hit], strict=True):
            variance = shares.near[places] + shares.lamp[places] + shares.dark[places]
            limit = _AGREE_SIGMAS * np.sqrt(2 * variance) + _GREY_SLACK
            earlier = self._spiked.setdefault(int(pattern), [])
            alike = sum(np.all(np.abs(shares.values[places] - e) <= limit) for e in earlier)
            earlier.append(shares.values[places])
            spiked[places] &= alike < 2
        return spiked


def _beside_odd_ones(measured: Measured) -> tuple[Array, Array]:
    """Which slots lack a black and a white frame on either side, and which have an odd one."""
    slots = measured.block.slots
    unmarked, jumped = np.zeros((2, len(slots)), dtype=bool)
    for slot in (BLACK, WHITE):
        places = np.flatnonzero(measured.seen & (slots == slot))
        after, odd = np.searchsorted(places, np.arange(len(slots))), np.pad(measured.odd[places], 1)
        unmarked |= (after == 0) | (after == len(places))
        jumped |= odd[after] | odd[after + 1]
    return unmarked, jumped
