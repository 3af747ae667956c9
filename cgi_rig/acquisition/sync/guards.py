"""How closely the patterns must be guarded against slips, and the cheapest way that does it."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from cgi_rig.acquisition.schedule import BLACK, DIM, WHITE, Guard
from cgi_rig.acquisition.sync.matching import Expectation
from cgi_rig.patterns.source import Array

_STRICT_RISK, _HELD_RISK, _TRUSTING_RISK = 1e-7, 3e-4, 0.3
_LONG_HOLD, _LOOSE_RISK = 6, 0.01  # a slip then changes only a small part of what is read
_MEMORY = 10_000  # refreshes
_PROBATION, _AFTER_A_FAULT = 400, 5000  # calm refreshes, before pairs are trusted to their sums
_LEAST_RATE, _LEAST_HELD_RATE, _MOST_RATE = 1e-3, 1e-4, 0.05
_STRIDES = np.array([2, 4, 6, 8, 12, 16, 24, 32])
_EQUAL_SPREADS = 5.0
_COST_OF_DIMMING = 1.12  # half the patterns have a quarter less light
_COST_OF_A_DOUBT = 3.0  # it spreads, and each pattern that it reaches takes two more frames
_NEAR = 0.3
_LEVELS_KEPT = 128
_USUAL_LEVELS = 0.5 + 0.01 * np.sin(np.arange(16) ** 2)  # until some have been seen


class Guards:
    """Frames that are `counted` need no guard, and a rig that is always `strict` has the closest.

    Runs of format 1 were `trusting`: they showed no guard until a slip had been seen.
    """

    def __init__(self, *, paired: bool, counted: bool, strict: bool, trusting: bool) -> None:
        self._paired, self._counted, self._strict = paired, counted, strict
        self._trusting = trusting
        self._refreshes = self._faults = 0.0
        self._least_hold = 1
        self._trusted_in = 0 if trusting else _PROBATION
        self._shares: deque[float] = deque(_USUAL_LEVELS, _LEVELS_KEPT)

    def hear(self, refreshes: int, late_flips: int, slips: int) -> None:
        kept = math.exp(-refreshes / _MEMORY)
        self._refreshes = kept * self._refreshes + refreshes
        self._faults = kept * self._faults + late_flips + slips
        distrust = slips or (late_flips and not self._trusting)
        self._trusted_in = _AFTER_A_FAULT if distrust else self._trusted_in - refreshes

    def see(self, shares: Array) -> None:
        """Take in the levels of patterns, in the order shown."""
        self._shares.extend(shares)

    @property
    def slipping(self) -> bool:
        return not self._counted and self._trusted_in > _PROBATION

    @property
    def need_frames(self) -> bool:
        """Whether check frames are what tells a slip."""
        return not self._counted

    @property
    def _trusted(self) -> bool:
        sums_tell = self._paired or self._trusting
        return sums_tell and self._trusted_in <= 0 and not self._strict and not self._counted

    def slip_rate(self, hold: int) -> float:
        least = _LEAST_RATE if hold == 1 else _LEAST_HELD_RATE
        return float(np.clip(self._faults / (self._refreshes + _PROBATION), least, _MOST_RATE))

    def tolerated_risk(self, hold: int, *, in_doubt: bool) -> float:
        """A pair whose sum is right is right to within its noise, unless others cast doubt."""
        if hold > 1 and self._paired and not (self.slipping or in_doubt):
            return _TRUSTING_RISK
        if hold > 1:
            return _LOOSE_RISK if self._least_hold >= _LONG_HOLD else _HELD_RISK
        return _TRUSTING_RISK if self._trusted and not in_doubt else _STRICT_RISK

    def guard(self, least_hold: int, expected: Expectation, *, may_dim: bool) -> Guard:
        self._least_hold = least_hold
        if least_hold > 1:  # a spare refresh or two make a slip harmless, and check frames find it
            spare = 2 if self._strict else int(np.clip(self._faults / 1.5, 0, 2))
            stride = 8 if self._faults > 0.5 else _STRIDES[-1] * (least_hold if self._paired else 1)
            return Guard(least_hold + spare, int(stride))
        if self._counted:
            return Guard()
        if self._trusted:
            return Guard(stride=int(_STRIDES[-1]))
        shares = np.array(self._shares)
        beside_black = expected.repeat_spread(np.array([1.0, 0, 0, 1]))[2]
        dark = bool(np.quantile(shares, 0.25) < 2 * _EQUAL_SPREADS * beside_black)
        costs = {Guard(stride=1, dark=dark): 2.0}
        for dimmed in () if self._strict else (False, True)[: 1 + may_dim]:
            doubt = self._equal_share(shares, expected, dimmed) + expected.slip_rate / 2
            doubtful = 1 - (1 - min(doubt, 1)) ** _STRIDES
            cost = (1 + 1 / _STRIDES + _COST_OF_A_DOUBT * doubtful) * _COST_OF_DIMMING**dimmed
            costs[Guard(stride=int(_STRIDES[cost.argmin()]), dimmed=dimmed)] = cost.min()
        return replace(min(costs, key=costs.__getitem__), shows_dim=bool(may_dim))

    def _equal_share(self, shares: Array, expected: Expectation, dimmed: bool) -> float:
        """How often a pattern would read as the one before, and so could be a repeat of it."""
        gains, equal = np.resize([1, expected.dim if dimmed else 1], len(shares)), []
        for levels in (shares, (shares + shares.mean()) / 2):  # finer patterns will differ less
            spreads = expected.repeat_spread(gains * levels)[1:]
            equal.append(np.sum(np.abs(np.diff(gains * levels)) < _EQUAL_SPREADS * spreads))
        return float((max(equal) + 0.1) / len(shares))


def reads_as(share: float, dim: float) -> int | None:
    """The check frame that a pattern of this level had better not stand beside, if any."""
    distances = {BLACK: abs(share), WHITE: abs(share - 1), DIM: 2 * abs(share - dim)}
    nearest = min(distances, key=distances.__getitem__)
    return nearest if distances[nearest] < _NEAR else None
