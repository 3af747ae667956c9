"""Deciding which readings are valid, and keeping a block waiting while there is doubt."""

from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from cgi_calibration.signal import Array
from cgi_rig.acquisition.report import Reason
from cgi_rig.acquisition.schedule import WHITE, Block
from cgi_rig.acquisition.sync import signs
from cgi_rig.acquisition.sync.locator import Located
from cgi_rig.store.records import StoredBlock

CALM_FRAMES = 20_000  # without an unseen slip, before a rig is trusted again
_AGREE_SIGMAS = 4.0
_QUIET = 3e-4  # noise over the white level
_GREY_SLACK = 3e-4  # of white: hum is fitted less well under the pulse trains of greys
_FEW_EQUAL = 0.25


@dataclass(frozen=True)
class Measured:
    """A block with, for each frame, its bucket, that without spikes, and its noise."""

    block: Block
    located: Located
    buckets: Array
    mended: Array
    noise: Array
    white_bucket: float
    light_jumped: bool
    slack: float = 0.0

    def sighting(self, row: int) -> _Sighting:
        places = self.block.places[row]
        return _Sighting(
            self.buckets[places], self.noise[places], signs.leak(self.mended)[places] + self.slack
        )


@dataclass(frozen=True)
class _Sighting:
    buckets: Array
    noise: Array
    leak: Array

    def disagreement(self, other: _Sighting) -> float:
        """1 at the edge of what noise explains."""
        tolerance = _AGREE_SIGMAS * np.hypot(self.noise, other.noise) + self.leak + other.leak
        return float(np.max(np.abs(self.buckets - other.buckets) / tolerance))


@dataclass
class _Pending:
    record: StoredBlock
    doubts: dict[int, _Sighting] = field(default_factory=dict)

    def reject(self, reason: Reason) -> None:
        self.record = replace(self.record, reasons=(reason,) * len(self.record.reasons))
        self.doubts = {}


class Judge:
    """`allowance` is the number of frames that a trusted rig may spend on rechecks.

    If frames are `counted`, a block that has been located is right, and slips are no worry.
    """

    def __init__(self, *, binary: bool, allowance: float, strict: bool, counted: bool) -> None:
        self._counted = counted
        self._binary, self._allowance, self._always_strict = binary, allowance, strict
        self._pending: deque[_Pending] = deque()
        self._spiked: dict[int, list[_Sighting]] = {}
        self._calm_frames, self.slips = CALM_FRAMES, 0

    @property
    def slipping(self) -> bool:
        return not self._counted and (self._always_strict or self._calm_frames < CALM_FRAMES)

    def saw_slip(self) -> None:
        self._calm_frames = 0
        self.slips += 1

    def hear(self, measured: Measured) -> list[int]:
        """Take in a block. Returns the patterns that must be rechecked."""
        if not self._binary:
            measured = replace(measured, slack=_GREY_SLACK * measured.white_bucket)
        block, levels = measured.block, measured.located.levels
        self._calm_frames += len(block.frames)
        reason = self._fault(measured)
        spoilt: Array = np.asarray((levels.spiked | levels.clipped)[block.places].any(axis=1))
        rows = np.arange(len(block.patterns) - block.rechecks)
        recheck = [
            pattern
            for row, pattern in enumerate(block.patterns[len(rows) :], len(rows))
            if not self._compare(pattern, None if reason or spoilt[row] else measured.sighting(row))
        ]

        reasons: list[str | None] = [reason] * len(rows)
        doubts = {}
        if reason is None:
            for row in rows[spoilt[rows]]:
                reasons[row] = self._spoilt_by(measured, row)
            # A spoilt reading is thrown away, so it cannot speak for or against its block.
            for row in rows[self._doubtful(measured)[rows] & ~spoilt[rows]]:
                doubts[block.patterns[row]] = measured.sighting(row)
        self._pending.append(_Pending(_record(measured, rows, tuple(reasons)), doubts))
        return recheck + list(doubts)

    def settle(self, *, final: bool = False) -> list[StoredBlock]:
        """The blocks no longer in doubt, in order. At the end, doubt makes a block invalid."""
        settled = []
        while self._pending and (final or not self._pending[0].doubts):
            pending = self._pending.popleft()
            if pending.doubts:
                pending.reject(Reason.UNCONFIRMED)
            settled.append(pending.record)
        return settled

    def _fault(self, measured: Measured) -> Reason | None:
        block, located = measured.block, measured.located
        if located.slipped:
            self.saw_slip()
        if located.levels.clipped[block.slots == WHITE].mean() > 0.5:  # the lamp's level is unknown
            return Reason.CLIPPED
        if located.reason:
            return located.reason
        if measured.light_jumped:
            return Reason.LIGHT_JUMPED
        if block.stride and signs.check_frame_moved(block, measured.mended, measured.noise):
            self.saw_slip()
            return Reason.CHECK_FRAME
        return Reason.SLIPPING if self.slipping and not block.strict else None

    def _doubtful(self, measured: Measured) -> Array:
        block, buckets, noise = measured.block, measured.mended, measured.noise
        doubtful = np.zeros(len(block.patterns), dtype=bool)
        if self._counted:
            return doubtful
        if block.strict:
            return signs.read_as_black(block, buckets, noise)
        if block.paired:
            doubtful |= signs.wrong_pair_sum(
                block, buckets, noise, measured.white_bucket, self._binary
            )
        equal = signs.equal_to_a_neighbour(block, buckets, noise)
        quiet = np.median(noise) < _QUIET * measured.white_bucket
        cost = block.places[equal].size
        if (quiet or equal.mean() <= _FEW_EQUAL) and cost <= self._allowance:
            self._allowance -= cost
            doubtful |= equal
        return doubtful

    def _spoilt_by(self, measured: Measured, row: int) -> Reason | None:
        """A "spike" that a grey pattern shows every time, alike, is its own pulse train."""
        if measured.located.levels.clipped[measured.block.places[row]].any():
            return Reason.CLIPPED
        if self._binary:
            return Reason.SPIKE
        sighting = measured.sighting(row)
        earlier = self._spiked.setdefault(measured.block.patterns[row], [])
        alike = sum(other.disagreement(sighting) <= 1 for other in earlier)
        earlier.append(sighting)
        return None if alike >= 2 else Reason.SPIKE

    def _compare(self, pattern: int, sighting: _Sighting | None) -> bool:
        """Compare a recheck with the reading in doubt. Returns whether that is the end of it."""
        pending = next((pending for pending in self._pending if pattern in pending.doubts), None)
        if pending and sighting:
            disagreement = pending.doubts.pop(pattern).disagreement(sighting)
            if disagreement > 1:
                pending.reject(Reason.CONTRADICTED)
            if disagreement > 2:
                self.saw_slip()
        return pending is None or sighting is not None


def _record(measured: Measured, rows: Array, reasons: tuple[str | None, ...]) -> StoredBlock:
    places = measured.block.places[rows]
    return StoredBlock(
        patterns=np.array(measured.block.patterns)[rows],
        buckets=measured.buckets[places] @ np.array([1.0, -1.0])[: places.shape[1]],
        noise=np.linalg.norm(measured.noise[places], axis=1),
        times_s=measured.located.levels.slots.centres_s[places[:, 0]],
        reasons=reasons,
        start_s=measured.located.start_s,
        end_s=measured.located.end_s,
    )
