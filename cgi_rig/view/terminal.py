"""A run as it goes, in the terminal: a progress bar under the image so far."""

from typing import Self

import numpy as np
from PIL import Image
from rich.color import Color
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.segment import Segment
from rich.style import Style

from cgi_rig.acquisition.run import recorder
from cgi_rig.online.follow import Update
from cgi_rig.patterns.source import Array
from cgi_rig.view.image_file import to_greys

_MAX_PIXELS = 96
_LINES_LEFT_FREE = 4
_GREYS = [Color.from_rgb(grey, grey, grey) for grey in range(256)]


class TerminalView:
    """Where output is not a terminal, as in a log, it prints a line for each tenth of the run."""

    def __init__(self, console: Console) -> None:
        self._console = console
        columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        self._bar = Progress("Readings", *columns, "{task.description}", console=console)
        self._task = self._bar.add_task("finding the frames", total=None)
        self._live = Live(self, console=console, refresh_per_second=4)
        self._picture: list[Segment] = []
        self._tenths = 0

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from self._picture
        yield self._bar

    def show_progress(self, progress: recorder.Progress) -> None:
        facts = f"{progress.valid / progress.rig_seconds:.1f}/s"
        if progress.invalid:
            facts += f", {progress.invalid} shown again"
        if progress.slipping:
            facts += ", guarding against slips"
        rounds = max(-(-progress.valid // progress.wanted), 1)  # more than one if it is continuous
        total = rounds * progress.wanted
        self._bar.update(self._task, completed=progress.valid, total=total, description=facts)
        tenths = 10 * progress.valid // progress.wanted
        tenths = tenths if rounds == 1 else 10 * rounds
        if tenths > self._tenths and not self._console.is_terminal:
            self._tenths = tenths
            self._console.print(f"{progress.valid}/{total} readings, {facts}")

    def show_update(self, update: Update) -> None:
        console = self._console
        if console.is_terminal and console.color_system and console.encoding.startswith("utf"):
            rows = 2 * (console.height - _LINES_LEFT_FREE)
            self._picture = _half_blocks(update.image, console.width, rows)


def _half_blocks(image: Array, columns: int, rows: int) -> list[Segment]:
    """Each character is two pixels, one above the other."""
    picture = Image.fromarray(to_greys(image))
    picture.thumbnail((min(columns, _MAX_PIXELS), max(2, min(rows, _MAX_PIXELS))))
    greys = np.asarray(picture).tolist()
    segments = []
    for upper, lower in zip(greys[::2], greys[1::2], strict=False):
        styles = (Style.from_color(_GREYS[a], _GREYS[b]) for a, b in zip(upper, lower, strict=True))
        segments += [*(Segment("▀", style) for style in styles), Segment.line()]
    return segments
