"""From slots to pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cgi_calibration.stimuli import half_frame
from cgi_drivers import Frame, planes
from cgi_rig.acquisition.plan.schedule import HALVES, WHITE
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.source import Array


@dataclass(frozen=True)
class Painter:
    patterns: Patterns
    plane_order: Sequence[int]
    inverse_table: Array | None = None
    """A calibration's grey for each step of light. It goes before the lead-in's gamma."""

    def paint(self, slots: Array, gamma: float) -> Frame:
        """The frame that makes a projector with this gamma give the light of a row of slots."""
        shape, source = self.patterns.image_shape, self.patterns.source
        if slots[0] in HALVES:
            return half_frame(shape, HALVES.index(slots[0]))
        if len(slots) == 1 and slots[0] < 0:
            return np.full(shape, -1 - slots[0], dtype=np.uint8)
        shown = slots[slots >= 0]
        light = source.render(self.patterns.rows[shown // 2])
        inverse = (shown % 2).astype(np.uint8)[:, None, None]
        if not source.binary and self.inverse_table is not None:
            return np.asarray(
                self.inverse_table[np.rint(255 * abs(inverse - light)[0]).astype(int)]
            )
        if not source.binary:
            return np.asarray(np.rint(255 * abs(inverse - light)[0] ** (1 / gamma)), dtype=np.uint8)
        if len(slots) == 1:
            return np.asarray((light ^ inverse)[0] * np.uint8(255))
        bits = np.empty((len(slots), *shape), dtype=np.uint8)
        bits[slots < 0] = (slots[slots < 0] == WHITE)[:, None, None]
        bits[slots >= 0] = light ^ inverse
        return planes.pack(bits, self.plane_order)
