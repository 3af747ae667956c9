"""For how many refreshes a frame must stay up: the fewest with which it is read accurately."""

import math

from cgi_calibration.bench_model import BenchModel

LONGEST_HOLD = 12
_HOLDS = (1, 2, 3, 4, 6, 9, LONGEST_HOLD)
_FEW_SAMPLES, _WANTED_SAMPLES, _FIRST_AT_MOST = 48, 96, 6
_MOST_NOISE = 0.04  # of white, for markers to be found for certain
_WORTH_THE_TIME = 0.5  # what is left of the error after two longer holds
_AT_REST = 3  # a hold that most panels need
_AS_GOOD = 1.5
_REPEATS = 3


def needed_for_noise(model: BenchModel, hold: int) -> int:
    """Where frames still run into each other, that passes for noise, and says nothing."""
    noise = max(model.noise, min(model.trial.error, model.black_error / 2)) * model.accurate
    return math.ceil(hold * (noise / _MOST_NOISE) ** 2)


class Holds:
    """`hold` is that of the next lead-in, or if `settled` that of the last, and of the patterns."""

    def __init__(self, samples_a_refresh: float) -> None:
        few = samples_a_refresh < _FEW_SAMPLES
        self.hold = (
            min(math.ceil(_WANTED_SAMPLES / samples_a_refresh), _FIRST_AT_MOST) if few else 1
        )
        self.settled = self._going_back = False
        self._errors: dict[int, float] = {}
        self._repeats = 0

    def hear(self, hold: int, model: BenchModel | None, *, disturbed: bool) -> bool:
        """Take in how a lead-in did. Returns False if no other would do any better.

        One that was `disturbed` by slips or spikes says little about the bench.
        """
        good = bool(model and model.accurate and needed_for_noise(model, hold) <= hold)
        if model and disturbed and hold == 1 and self._repeats < _REPEATS:
            good &= not (model.scans or model.readout.corrects)
        self.hold, self.settled = hold, False
        if model and (good or self._going_back):
            self._settle()
        elif disturbed and self._repeats < _REPEATS:
            self._repeats += 1
        elif model is None:
            tried, self._errors[hold] = math.inf in self._errors.values(), math.inf
            self.hold = min(4 * hold, LONGEST_HOLD)
            return not tried and hold < LONGEST_HOLD
        else:
            self._errors[hold] = model.trial.error
            return self._lengthen(needed_for_noise(model, hold))
        return True

    def _lengthen(self, least: int) -> bool:
        if least > LONGEST_HOLD and self.hold >= _AT_REST:
            return False
        least = _AT_REST if least > LONGEST_HOLD else least
        hold, errors = self.hold, list(self._errors.values())
        in_vain = len(errors) > 2 and errors[-1] > _WORTH_THE_TIME * errors[-3]
        if least > hold or not (in_vain or hold == LONGEST_HOLD):
            self.hold = min(longer for longer in _HOLDS if longer >= max(least, hold + 1))
            return True
        if min(errors) > 2 * _MOST_NOISE:
            return False
        self.hold = min(k for k, error in self._errors.items() if error <= _AS_GOOD * min(errors))
        self._going_back = True
        if self.hold == hold:
            self._settle()
        return True

    def _settle(self) -> None:
        self.settled, self._going_back, self._repeats = True, False, 0
        self._errors.clear()
