"""A run's three threads: this one draws, a reader drains the detector, and a recorder stores."""

import queue
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from cgi_drivers import Chunk, Detector
from cgi_drivers.planes import parse_order
from cgi_rig.acquisition.modes import choose_mode
from cgi_rig.acquisition.plan.painter import Painter
from cgi_rig.acquisition.plan.planner import Guide, Planner, recheck_allowance
from cgi_rig.acquisition.plan.schedule import Shown
from cgi_rig.acquisition.resuming import check_same_bench, shown_and_missing
from cgi_rig.acquisition.run.presenter import Links, Presenter, RecorderEndedError
from cgi_rig.acquisition.run.recorder import Progress, Recorder, Tally
from cgi_rig.acquisition.segment import Segment, StopRule
from cgi_rig.patterns import Patterns
from cgi_rig.rig.devices import Devices
from cgi_rig.rig.file import Rig
from cgi_rig.store import Run, access, raw
from cgi_rig.store.writer import appending, drafted

_SWITCH_S = 2e-4
_LOOK_S = 0.1
_TO_THE_END = StopRule()


def record(
    path: Path,
    rig: Rig,
    devices: Devices,
    patterns: Patterns,
    stop_rule: StopRule = _TO_THE_END,
    *,
    earlier: Run | None = None,
    guide: Guide | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> None:
    """One segment, on open devices: the first of a new run, or the next of an `earlier` one."""
    projector, stop = devices.projector, stop or threading.Event()
    # A scene that moves would contradict a second showing.
    frames = 0 if stop_rule.continuous else len(patterns) * (1 + patterns.paired)
    segment = Segment(
        rig.model_dump(mode="json"),
        devices.detector.stream,
        projector.period_s,
        projector.vsync,
        allowance=frames and recheck_allowance(frames),
        start_s=raw.trace_end_s(path) if earlier else 0.0,
        screen_origin=devices.screen_origin,
    )
    mode = choose_mode(
        rig, segment, patterns, earlier.settings.get("white_bucket") if earlier else None
    )
    if earlier is None:
        _create(path, rig, devices, patterns, stop_rule, mode.name)
    else:
        check_same_bench(earlier, devices)
    segments = [*(earlier.settings["sittings"] if earlier else []), segment.as_setting()]

    layout = mode.layout
    if guide:
        layout = replace(layout, longest=min(layout.longest, guide.longest_block))
    planner = Planner(layout, len(patterns), paired=patterns.paired, endless=stop_rule.continuous)
    if earlier:
        planner.go_on_from(
            *((len(earlier), []) if stop_rule.continuous else shown_and_missing(earlier))
        )
    table = rig.calibration and rig.calibration.inverse_table
    order = parse_order(rig.projector.plane_order)
    painter = Painter(patterns, order, np.array(table, np.uint8) if table else None)
    events: queue.Queue[Chunk | Shown | None] = queue.Queue()
    links = Links(events.put, queue.Queue(), threading.Event(), guide, devices.virtual)
    presenter = Presenter(
        projector, painter, planner, mode.synchronizer.playback, links, patch=mode.name == "patch"
    )
    tally, drawn = Tally.of(earlier, len(patterns)), threading.Event()
    with appending(path, patterns) as writer, quick_turns(), ThreadPoolExecutor(3) as threads:
        writer.append(settings={"sittings": segments})
        recorder = Recorder(
            mode.synchronizer, writer, segment, len(segments) - 1, tally, on_progress
        )
        reading = threads.submit(read_until, devices.detector, events.put, drawn)
        recording = threads.submit(_record, recorder, events, links)
        threads.submit(_pass_on_stop, path, stop, drawn)
        try:
            with suppress(RecorderEndedError):
                presenter.run(stop, stop_rule.seconds and stop_rule.seconds - tally.rig_seconds)
        finally:
            drawn.set()
        reading.result()
        recording.result()
        writer.append(settings={"finished": not (stop.is_set() or projector.escaped)})


def _create(
    path: Path, rig: Rig, devices: Devices, patterns: Patterns, stop_rule: StopRule, mode: str
) -> None:
    settings: dict[str, Any] = {
        "rig": rig.model_dump(mode="json"),
        "mode": mode,
        "course": asdict(stop_rule),
        "trace": raw.describe_trace(asdict(devices.detector.stream)),
        "sittings": [],
    }
    arrays = {"truth": devices.truth}
    if calibration := rig.calibration:
        settings["calibration"] = calibration.model_dump(mode="json")
        box, shape = devices.projector.box, patterns.image_shape
        arrays["flat_field"] = calibration.flat_field_on(box, shape, rig.projector)
    with drafted(path, patterns, settings, arrays):
        pass


@contextmanager
def quick_turns() -> Iterator[None]:
    """Each OpenGL call gives up the GIL, and by default would wait 5 ms to get it back."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


def read_until(
    detector: Detector, put: Callable[[Chunk | None], None], done: threading.Event
) -> None:
    """Pass on every chunk, and at the end None."""
    try:
        while not done.is_set():
            if (chunk := detector.read()) is not None:
                put(chunk)
    finally:
        put(None)


def _record(recorder: Recorder, events: queue.Queue[Chunk | Shown | None], links: Links) -> None:
    try:
        while (event := events.get()) is not None:
            for report in recorder.add(event):
                links.reports.put(report)
    finally:
        links.ended.set()
        links.reports.put(None)
        recorder.finish()


def _pass_on_stop(path: Path, stop: threading.Event, done: threading.Event) -> None:
    while not done.wait(_LOOK_S):
        if access.asked_to_stop(path):
            stop.set()
