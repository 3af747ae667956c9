"""From slots to pixels, in a thread of its own so that no flip waits for it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cgi_calibration.stimuli import half_frame
from cgi_drivers import Frame, planes
from cgi_drivers.sequence import FrameSequence
from cgi_rig.acquisition.report import Playback
from cgi_rig.acquisition.schedule import DIM_GREY, DIMMED, HALVES, WHITE
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.source import Array

_BLOCKS_KEPT = 3  # the one before, whose patterns may be shown again; this one; and the next
_UNIFORM_FRAMES = 16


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
        light = source.render(self.patterns.rows[shown % DIMMED // 2])
        inverse = (shown % 2).astype(np.uint8)[:, None, None]
        if not source.binary and self.inverse_table is not None:
            return np.asarray(
                self.inverse_table[np.rint(255 * abs(inverse - light)[0]).astype(int)]
            )
        if not source.binary:
            return np.asarray(np.rint(255 * abs(inverse - light)[0] ** (1 / gamma)), dtype=np.uint8)
        if len(slots) == 1:
            return np.asarray(
                (light ^ inverse)[0] * np.uint8(DIM_GREY if shown[0] >= DIMMED else 255)
            )
        bits = np.empty((len(slots), *shape), dtype=np.uint8)
        bits[slots < 0] = (slots[slots < 0] == WHITE)[:, None, None]
        bits[slots >= 0] = light ^ inverse
        return planes.pack(bits, self.plane_order)


type Prepare = Callable[[Array, Playback], Future[FrameSequence]]
"""Starts on the frames of these rows of slots. Those that were asked for lately cost nothing."""


@contextmanager
def painting_ahead(painter: Painter, longest_block: int) -> Iterator[Prepare]:
    @lru_cache(_BLOCKS_KEPT * longest_block + _UNIFORM_FRAMES)
    def frame(slots: tuple[int, ...], gamma: float) -> Frame:
        return painter.paint(np.array(slots), gamma)

    def sequence(rows: Array, playback: Playback) -> FrameSequence:
        frames = (frame(tuple(slots), playback.gamma) for slots in rows.tolist() if not over)
        return FrameSequence(tuple(frames), playback.hold_s)

    over = False
    with ThreadPoolExecutor(1) as thread:
        try:
            yield lambda rows, playback: thread.submit(sequence, rows, playback)
        finally:
            over = True
