"""A run's three threads: this one draws, a reader drains the detector, and a recorder stores."""

import queue
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np

from cgi_drivers import Chunk, Detector, DeviceError
from cgi_drivers.planes import parse_order
from cgi_rig.acquisition.devices import Devices, open_devices
from cgi_rig.acquisition.drawing import Painter
from cgi_rig.acquisition.modes import choose_mode, declared_vitals
from cgi_rig.acquisition.planner import Planner, recheck_allowance
from cgi_rig.acquisition.presenter import Links, Presenter, RecorderEndedError
from cgi_rig.acquisition.recorder import Progress, Recorder
from cgi_rig.acquisition.rig import Rig, load_rig
from cgi_rig.acquisition.schedule import Shown
from cgi_rig.acquisition.sync.judge import Judge
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.acquisition.sync.watch import Watch
from cgi_rig.errors import BenchError, InputError
from cgi_rig.patterns import Patterns
from cgi_rig.store import Run, open_run
from cgi_rig.store.writer import RunWriter, refuse_existing

_SWITCH_S = 2e-4


def acquire(
    path: str | PathLike[str],
    rig: Rig | str | PathLike[str],
    patterns: Patterns,
    *,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> Run:
    """Show every pattern until it has a valid reading, and store the run in a new file.

    Call it from the main thread. `on_progress` is called from another, after each stored block.
    Setting `stop` ends the run early. Whatever goes wrong, the readings so far stay in the file.
    """
    rig = rig if isinstance(rig, Rig) else load_rig(rig)
    if patterns.off != 0 and not patterns.paired:
        raise InputError(
            f"The patterns run from {patterns.off:g} to {patterns.on:g}, but a projector needs 0 "
            "for off, or −1 and 1 for a pair: shift them."
        )
    refuse_existing(path)
    rig = rig.for_patterns(patterns.image_shape)
    with open_devices(rig, patterns.image_shape) as devices:
        try:
            record(path, rig, devices, patterns, on_progress=on_progress, stop=stop)
        except (BenchError, DeviceError) as error:
            if Path(path).exists():
                error.add_note(
                    f"The {open_run(path).valid.sum()} valid readings so far are in {path}."
                )
            raise
    return open_run(path)


def record(
    path: str | PathLike[str],
    rig: Rig,
    devices: Devices,
    patterns: Patterns,
    *,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> None:
    """`acquire`, on devices that are already open."""
    projector, stream, binary = devices.projector, devices.detector.stream, patterns.source.binary
    mode = choose_mode(rig, projector, stream, binary=binary)
    declared = declared_vitals(
        rig, mode.locator.trace.stream, projector.period_s, vsync=projector.vsync
    )
    calibration = rig.calibration
    table = calibration and calibration.inverse_table
    allowance = recheck_allowance(len(patterns) * (1 + patterns.paired))
    judge = Judge(
        binary=binary, allowance=allowance, strict=rig.sync.strict, counted=mode.layout.counted
    )
    synchronizer = Synchronizer(mode.locator, judge, Watch(declared, projector.period_s))

    events: queue.Queue[Chunk | Shown | None] = queue.Queue()
    links = Links(events.put, queue.Queue(), threading.Event())
    presenter = Presenter(
        projector,
        Painter(
            patterns,
            parse_order(rig.projector.plane_order),
            np.array(table, np.uint8) if table else None,
        ),
        Planner(mode.layout, len(patterns), paired=patterns.paired),
        synchronizer.pace,
        links,
        patch=mode.name == "patch",
    )
    settings = {
        "rig": rig.model_dump(mode="json"),
        "mode": mode.name,
        "period_s": projector.period_s,
    }
    arrays = {"truth": devices.truth}
    if calibration:
        settings["calibration"] = calibration.model_dump(mode="json")
        arrays["flat_field"] = calibration.flat_field_on(
            projector.box, patterns.image_shape, rig.projector
        )
    drawn = threading.Event()
    with (
        RunWriter(path, patterns, settings) as writer,
        quick_turns(),
        ThreadPoolExecutor(2) as threads,
    ):
        writer.describe_trace(asdict(stream))
        for name, values in arrays.items():
            if values is not None:
                writer.store_array(name, values)
        recorder = Recorder(synchronizer, writer, len(patterns), on_progress)
        reading = threads.submit(read_until, devices.detector, events.put, drawn)
        recording = threads.submit(_record, recorder, events, links)
        try:
            with suppress(RecorderEndedError):
                presenter.run(stop or threading.Event())
        finally:
            drawn.set()
        reading.result()
        recording.result()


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
