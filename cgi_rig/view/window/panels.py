"""The window's plots."""

from typing import Any

import numpy as np
import pyqtgraph as pg

from cgi_rig.patterns.source import Array
from cgi_rig.rig.mode import Mode
from cgi_rig.view.image_file import grey_range
from cgi_rig.view.window.feed import Picture, Snapshot

_BLUE, _RED, _RED_WASH = "#1f77b4", "#d62728", (214, 39, 40, 60)
_MARGIN_PX = 8


def _panel(layout: Any, row: int, column: int, title: str, **span: int) -> Any:
    plot = layout.addPlot(row, column, title=title, **span)
    plot.setMenuEnabled(False)
    plot.layout.setContentsMargins(*[_MARGIN_PX] * 4)
    return plot


class ImagePanel:
    def __init__(self, layout: Any, column: int, title: str, colours: Any) -> None:
        self._plot, self._item = (
            _panel(layout, 0, column, title),
            pg.ImageItem(axisOrder="row-major"),
        )
        self._plot.addItem(self._item)
        self._plot.setAspectLocked()
        self._plot.invertY()
        self._plot.showAxes(False)
        self._plot.getViewBox().setDefaultPadding(0)
        self._bar = pg.ColorBarItem(values=(0, 1), colorMap=colours, interactive=False, width=14)
        self._bar.getAxis("left").setWidth(1)
        self._bar.axis.setWidth(60)
        self._bar.axis.enableAutoSIPrefix(False)
        self._bar.setImageItem(self._item, insert_in=self._plot)

    def show(self, title: str, image: Array | None, unit: str, *, from_zero: bool = False) -> None:
        self._plot.setTitle(title)
        self._bar.setVisible(image is not None)
        if image is None:
            self._item.clear()
            return
        low, high = grey_range(image)
        factor, prefix = pg.siScale(max(abs(low), abs(high))) if unit else (1, "")
        self._item.setImage(factor * image, autoLevels=False)
        self._bar.setLevels((0 if from_zero else factor * low, factor * high))
        self._bar.axis.setLabel(f"{prefix}{unit} a pixel" if unit else "")


class QualityPanel:
    def __init__(self, layout: Any, column: int) -> None:
        self._plot = _panel(layout, 0, column, "Quality on unseen readings")
        self._plot.setLabel("bottom", "Valid readings")
        self._plot.showGrid(x=True, y=True, alpha=0.15)
        self._plot.setYRange(0, 1)
        self._plot.setMouseEnabled(False, False)
        style = {"symbol": "o", "symbolSize": 5, "symbolBrush": _BLUE, "symbolPen": None}
        self._curve = self._plot.plot(pen=pg.mkPen(_BLUE, width=2), **style)

    def show(self, points: list[tuple[int, float]], most: int) -> None:
        known = np.array([point for point in sorted(points) if np.isfinite(point[1])]).reshape(
            -1, 2
        )
        self._curve.setData(known[:, 0], known[:, 1].clip(0))
        self._plot.setXRange(0, max(most, *known[:, 0], 1))


class TracePanel:
    """The light around one reading, above a strip for the whole run."""

    def __init__(self, layout: Any, columns: int) -> None:
        title = "Raw trace, with frame boundaries; rejected readings are red"
        self._plot = _panel(layout, 1, 0, title, colspan=columns)
        self._strip = _panel(layout, 2, 0, "", colspan=columns)
        self._strip.setTitle(None)
        self._strip.setFixedHeight(72)
        self._strip.setLabel("bottom", "Blocks of the whole run, in seconds")
        self._strip.setMouseEnabled(False, False)
        self._strip.hideButtons()
        self._strip.getAxis("left").setTicks([])
        self._strip.setYRange(0, 1, padding=0)
        for plot in (self._plot, self._strip):
            plot.getAxis("left").setWidth(55)

    def show_blocks(self, snapshot: Snapshot, picture: Picture | None) -> None:
        blocks = snapshot.blocks[np.isfinite(snapshot.blocks[:, 0])]
        self._strip.clear()
        self._strip.setVisible(bool(snapshot.run.header.segments))
        for chosen, colour in ((blocks[:, 2] > 0, "#b9d5ea"), (blocks[:, 2] == 0, _RED)):
            if chosen.any():
                starts_s, ends_s, _ = blocks[chosen].T
                pen = "w" if len(blocks) < 150 else None
                self._strip.addItem(
                    pg.BarGraphItem(x0=starts_s, x1=ends_s, height=1, brush=colour, pen=pen)
                )
        if picture and picture.trace and len(picture.trace[0]):
            self._strip.addItem(pg.InfiniteLine(picture.trace[0][-1], pen=pg.mkPen("k", width=2)))

    def show_trace(self, snapshot: Snapshot, picture: Picture, unit: str) -> None:
        self._plot.clear()
        if not picture.trace or not len(picture.trace[0]):
            self._plot.setTitle("Readings as they were imported")
            self._plot.plot(
                snapshot.run.buckets[snapshot.run.valid], pen=_BLUE, autoDownsample=True
            )
            return
        (times_s, light), run = picture.trace, snapshot.run
        first_s, last_s, low, high = times_s[0], times_s[-1], light.min(), light.max()
        seen = (run.times_s > first_s) & (run.times_s < last_s)
        near = snapshot.blocks[(snapshot.blocks[:, 1] > first_s) & (snapshot.blocks[:, 0] < last_s)]
        if run.header.mode is Mode.HELD:
            edges_s = run.times_s[seen]
        else:
            period_s = run.header.segments[-1].period_s
            edges_s = np.concatenate(
                [[], *(np.arange(a, b + period_s / 2, period_s) for a, b, _ in near)]
            )
        lines = np.repeat(edges_s, 2), np.tile([low, high + 0.06 * (high - low)], len(edges_s))
        for start_s, end_s, _ in near[near[:, 2] == 0]:
            self._plot.addItem(
                pg.LinearRegionItem((start_s, end_s), movable=False, brush=_RED_WASH)
            )
        self._plot.plot(times_s, light, pen=_BLUE, autoDownsample=True, downsampleMethod="peak")
        self._plot.plot(*lines, connect="pairs", pen=(0, 0, 0, 90))
        bad_s = run.times_s[seen & ~run.valid]
        self._plot.plot(
            bad_s, np.full(len(bad_s), high), pen=None, symbol="x", symbolBrush=_RED, symbolPen=None
        )
        self._plot.setLabel("left", "Light", unit)
        self._plot.setXRange(first_s, last_s, padding=0)
