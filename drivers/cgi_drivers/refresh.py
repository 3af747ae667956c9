"""Finding out from a projector's flips whether they wait for its refresh, and how long that is."""

import time
from collections.abc import Callable

import numpy as np

USUAL_REFRESH_HZ = 60.0
_SHORTEST_PERIOD_S = 1 / 520
_PROBE_FLIPS = 12


def vsync_period_s(flip: Callable[[], float], *, virtual: bool = False) -> float | None:
    """None without vsync. Asking for it proves nothing: only with it does dawdling between flips
    leave their period as it is. On a `virtual` clock, drawing takes no time to be mistaken for it.
    """

    def period_s(dawdle_s: float) -> float:
        flips_s = [flip()]
        for _ in range(_PROBE_FLIPS):
            if dawdle_s:
                time.sleep(dawdle_s)
            flips_s.append(flip())
        return float(np.median(np.diff(flips_s)))

    brisk_s = period_s(0)
    if brisk_s > _SHORTEST_PERIOD_S and (
        virtual or abs(period_s(brisk_s / 2) / brisk_s - 1) < 0.05
    ):
        return brisk_s
    return None
