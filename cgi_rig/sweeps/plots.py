"""A sweep's pictures: each score against each number that was varied, and the images."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from cgi_rig.patterns.source import Array
from cgi_rig.sweeps.jobs import Row
from cgi_rig.sweeps.results import SCORES

_LABELS = {
    "psnr": "PSNR (dB)",
    "ssim": "SSIM",
    "correlation": "Correlation coefficient",
    "nmse": "NMSE",
    "cnr": "Contrast to noise",
    "quality": "Left-out quality",
    "seconds": "Time (s)",
    "count": "Readings",
    "snr_db": "SNR (dB)",
}
_FORMS = {"count": "{} readings", "snr_db": "{:g} dB", "noise": "noise: {}"}
_FLOORS = {"nmse": 1e-6, "seconds": 1e-5}  # those on a logarithmic axis
_PANELS_A_PAGE, _IMAGES_A_SIDE = 12, 12
_MARKERS = "osD^vP*X<>ph"
_STYLE: Any = {"text.parse_math": False}  # a user's file name may hold dollar signs


def save_plots(
    folder: Path,
    rows: Sequence[Row],
    metrics: Sequence[str],
    image_of: Callable[[Row], Array | None],
    truths: dict[str, Array | None],
) -> list[Path]:
    rows = [row for row in rows if "error" not in row]
    factors = _varied(rows)
    axes = [name for name in factors if len(_numbers(rows, name)) > 1] or ["count"]
    figures = {}
    with matplotlib.rc_context(_STYLE):
        for metric in metrics:
            for axis in axes:
                scored = [row for row in rows if metric in row and _numbers([row], axis)]
                for page, figure in enumerate(_curves(scored, factors, metric, axis)):
                    figures[f"{metric}-by-{axis}{f'-{page + 1}' * bool(page)}.png"] = figure
        firsts = [row for row in rows if row["trial"] == 0]
        for number, (name, own) in enumerate(_groups(firsts, ["scene"]).items(), 1):
            figures[f"images-{number}.png"] = _images(name, own, image_of, truths[own[0]["scene"]])
        for outdated in [*folder.glob("*-by-*.png"), *folder.glob("images-*.png")]:
            outdated.unlink()
        for name, figure in figures.items():
            figure.savefig(folder / name, dpi=100)
    return [folder / name for name in figures]


def _curves(rows: list[Row], factors: list[str], metric: str, axis: str) -> Iterable[Figure]:
    """A line for each solver, and a panel for each case; the bars are deviations over trials."""
    of_lines = [
        "solver",
        *(name for name in factors if name.startswith("solver.") and name != axis),
    ]
    of_panels = [name for name in factors if name not in (*of_lines, axis)]
    panels = list(_groups(rows, of_panels).items())
    lines = list(_groups(rows, of_lines))
    for start in range(0, len(panels), _PANELS_A_PAGE):
        page = panels[start : start + _PANELS_A_PAGE]
        across = len(page) if len(page) <= 3 else 3 if len(page) % 3 == 0 else 4
        down = math.ceil(len(page) / across)
        figure = Figure(figsize=(4 * across + 2, 3.2 * down + 0.3), layout="constrained")
        legend = {}
        for position, (title, own) in enumerate(page, 1):
            panel = figure.add_subplot(down, across, position)
            panel.set_title(textwrap.fill(title, 48), fontsize=10)
            panel.set(xlabel=_LABELS.get(axis, axis.partition(".")[2]), ylabel=_LABELS[metric])
            for label, points in _groups(own, of_lines).items():
                legend[label] = _line(panel, points, metric, axis, lines.index(label))
            _scale(panel, metric, _numbers(own, axis))
        figure.legend(legend.values(), legend, loc="outside right center", frameon=False)
        yield figure


def _line(panel: Axes, rows: list[Row], metric: str, axis: str, number: int) -> Any:
    places = _numbers(rows, axis)
    trials = [[row[metric] for row in rows if row[axis] == place] for place in places]
    with np.errstate(invalid="ignore"):
        means, spreads = np.transpose([(np.mean(values), np.std(values)) for values in trials])
    bars = np.array([spreads, spreads])
    if metric in _FLOORS:
        means = np.maximum(means, _FLOORS[metric])
        bars[0] = np.minimum(spreads, 0.9 * means)
    style: Any = {"color": f"C{number % 10}", "marker": _MARKERS[number % len(_MARKERS)]}
    return panel.errorbar(places, means, bars, markersize=4, elinewidth=0.7, **style)


def _scale(panel: Axes, metric: str, places: list[float]) -> None:
    logarithmic = {"y": metric in _FLOORS, "x": places[0] > 0 and places[-1] > 30 * places[0]}
    panel.set(**{f"{name}scale": "log" for name in logarithmic if logarithmic[name]})
    for scale in (panel.xaxis, panel.yaxis):
        scale.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        scale.set_minor_formatter(NullFormatter())
    if logarithmic["y"]:
        low, high = np.log10(panel.get_ylim())
        panel.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
    panel.grid(alpha=0.3)


def _images(
    title: str, rows: list[Row], image_of: Callable[[Row], Array | None], truth: Array | None
) -> Figure:
    """The first trial: a row for each solver, and a column for each case."""
    factors = _varied(rows)
    of_lines = ["solver", *(name for name in factors if name.startswith("solver."))]
    of_cases = [name for name in factors if name not in of_lines] or ["count"]
    lines, cases = (_thinned(list(_groups(rows, names))) for names in (of_lines, of_cases))
    found = {(_label(row, of_lines), _label(row, of_cases)): row for row in rows}
    across = len(cases) + (truth is not None)
    figure = Figure(figsize=(1.5 * across + 0.6, 1.65 * len(lines) + 0.9), layout="constrained")
    figure.suptitle(Path(title).name)
    grid = figure.subplots(
        len(lines), across, squeeze=False, subplot_kw={"xticks": [], "yticks": []}
    )
    limits = {} if truth is None else {"vmin": 0, "vmax": 1}
    for line, panels in zip(lines, grid, strict=True):
        panels[0].set_ylabel(textwrap.fill(line, 18), fontsize=9)
        for case, panel in zip(cases, panels, strict=False):
            if (row := found.get((line, case))) and (image := image_of(row)) is not None:
                panel.imshow(image, cmap="gray", **limits)
                score = f"{row['psnr']:.1f} dB" if "psnr" in row else f"{row['quality']:.2f}"
                panel.set_xlabel(score, fontsize=8, labelpad=1)
    for case, panel in zip(cases, grid[0], strict=False):
        panel.set_title(case.replace(", ", "\n"), fontsize=8)
    if truth is not None:
        grid[0, -1].imshow(truth, cmap="gray", **limits)
        grid[0, -1].set_title("Truth", fontsize=8)
        for panel in grid[1:, -1]:
            panel.set_axis_off()
    return figure


def _thinned(labels: list[str]) -> list[str]:
    places = np.linspace(0, len(labels) - 1, min(len(labels), _IMAGES_A_SIDE))
    return [labels[round(place)] for place in places]


def _varied(rows: Sequence[Row]) -> list[str]:
    names = dict.fromkeys(name for row in rows for name in row)
    factors = [name for name in names if name not in (*SCORES, "trial", "job")]
    return [name for name in factors if len({str(row.get(name)) for row in rows}) > 1]


def _numbers(rows: Sequence[Row], name: str) -> list[float]:
    values = [row[name] for row in rows if type(row.get(name)) in (int, float)]
    return sorted(set(filter(math.isfinite, values)))


def _groups(rows: Sequence[Row], factors: Sequence[str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[_label(row, factors)].append(row)
    return groups


def _label(row: Row, factors: Sequence[str]) -> str:
    def words(name: str) -> str:
        value = Path(row[name]).name if name == "scene" else row[name]
        option = name.partition(".")[2]
        return (f"{option}={{}}" if option else _FORMS.get(name, "{}")).format(value)

    return ", ".join(words(name) for name in factors if row.get(name, math.inf) != math.inf)
