"""A run's threads: this one shows frames, while others paint them, read the detector and record."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cgi_drivers import Chunk
from cgi_drivers.planes import parse_order
from cgi_drivers.sequence import Player
from cgi_drivers.settings import ScreenSettings
from cgi_rig.acquisition.modes import Setup, set_up
from cgi_rig.acquisition.plan.painter import Painter, painting_ahead
from cgi_rig.acquisition.plan.planner import Guide, Planner
from cgi_rig.acquisition.resuming import check_same_bench, shown_and_missing
from cgi_rig.acquisition.run.presenter import Links, Presenter, RecorderEndedError
from cgi_rig.acquisition.run.reader import Quiet, Reader
from cgi_rig.acquisition.run.recorder import Progress, Recorder, Tally
from cgi_rig.acquisition.schedule import Shown
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.source import Array
from cgi_rig.rig.devices import Devices
from cgi_rig.rig.file import Rig
from cgi_rig.rig.mode import Mode
from cgi_rig.store import Run, access, raw
from cgi_rig.store.header import Note, Segment, StopRule
from cgi_rig.store.writer import appending, drafted, new_header

_LOOK_S = 0.1
_BLOCK_BYTES = 128 << 20  # of frames; very large patterns come in shorter blocks

type _Event = Chunk | Shown | Quiet | None


@dataclass(frozen=True)
class Experiment:
    """What is to be recorded: a new run, or the next segment of an `earlier` one."""

    path: Path
    rig: Rig
    patterns: Patterns
    stop_rule: StopRule = field(default_factory=StopRule)
    notes: dict[str, Note] = field(default_factory=dict)
    earlier: Run | None = None


def record(
    experiment: Experiment,
    devices: Devices,
    *,
    guide: Guide | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> None:
    """One segment, on open devices."""
    path, rig, patterns = experiment.path, experiment.rig, experiment.patterns
    earlier = experiment.earlier
    segment, stop = _segment(experiment, devices), stop or threading.Event()
    setup = set_up(rig, segment, patterns, earlier.header.white_bucket if earlier else None)
    if earlier is None:
        _create(experiment, devices, setup.mode)
    else:
        check_same_bench(earlier, devices)
    planner, tally = _planner(experiment, setup, guide), Tally.of(earlier, len(patterns))
    table = rig.calibration and rig.calibration.inverse_table
    order = parse_order(rig.projector.plane_order)
    painter = Painter(patterns, order, np.array(table, np.uint8) if table else None)
    events: queue.Queue[_Event] = queue.Queue()
    player, over = Player(devices.projector, blinks=setup.mode is Mode.PATCH), threading.Event()
    reader, seconds = Reader(devices, player, events.put), experiment.stop_rule.seconds
    with (
        appending(path, patterns) as writer,
        painting_ahead(painter, planner.longest_block) as prepare,
        ThreadPoolExecutor(2) as threads,
    ):
        writer.append(segments=(*writer.header.segments, segment))
        links = Links(
            prepare, reader, events.put, queue.Queue(), threading.Event(), guide, devices.virtual
        )
        presenter = Presenter(player, planner, setup.synchronizer.playback, links)
        recorder = Recorder(
            setup.synchronizer, writer, len(writer.header.segments) - 1, tally, on_progress
        )
        try:
            with reader.running():
                recording = threads.submit(_record, recorder, events, links)
                threads.submit(_pass_on_stop, path, stop, over)
                presenter.run(stop, seconds and seconds - tally.rig_seconds)
        except RecorderEndedError:
            recording.result()
            reader.check()
            raise
        finally:
            over.set()
        recording.result()
        writer.append(finished=not (stop.is_set() or devices.projector.escaped or planner.gave_up))


def _segment(experiment: Experiment, devices: Devices) -> Segment:
    earlier = experiment.earlier
    return Segment(
        experiment.rig.tables(),
        devices.detector.stream,
        devices.projector.period_s,
        devices.projector.vsync,
        start_s=raw.trace_end_s(earlier) if earlier else 0.0,
        screen_origin=devices.screen_origin,
    )


def _planner(experiment: Experiment, setup: Setup, guide: Guide | None) -> Planner:
    patterns, endless = experiment.patterns, experiment.stop_rule.continuous
    frame_bytes = patterns.shape[1] * patterns.shape[2] * (3 if setup.mode.shows_planes else 1)
    longest = min(setup.layout.longest, _BLOCK_BYTES // frame_bytes)
    layout = replace(setup.layout, longest=min(longest, guide.longest_block) if guide else longest)
    lead_in = setup.synchronizer.lead_in
    planner = Planner(layout, lead_in, len(patterns), paired=patterns.paired, endless=endless)
    if earlier := experiment.earlier:
        planner.go_on_from(*((len(earlier), []) if endless else shown_and_missing(earlier)))
    return planner


def _create(experiment: Experiment, devices: Devices, mode: Mode) -> None:
    rig, patterns = experiment.rig, experiment.patterns
    header = new_header(
        patterns,
        notes=experiment.notes,
        rig=rig.tables(),
        calibration=rig.calibration and rig.calibration.model_dump(mode="json"),
        mode=mode,
        stop_rule=experiment.stop_rule,
        trace=devices.detector.stream,
    )
    arrays = {"truth": devices.truth, "flat_field": _flat_field(rig, devices)}
    with drafted(experiment.path, patterns, header, arrays):
        pass


def _flat_field(rig: Rig, devices: Devices) -> Array | None:
    """On the grid of the patterns as they are given, before any mirroring."""
    if not rig.calibration:
        return None
    flat = rig.calibration.flat_field_on(devices.projector.box, devices.shape)
    if flat is None or not isinstance(screen := rig.projector, ScreenSettings):
        return flat
    return flat[:: -1 if screen.flip_y else 1, :: -1 if screen.flip_x else 1]


def _record(recorder: Recorder, events: queue.Queue[_Event], links: Links) -> None:
    try:
        while (event := events.get()) is not None:
            for report in [event] if isinstance(event, Quiet) else recorder.add(event):
                links.reports.put(report)
    finally:
        links.ended.set()
        links.reports.put(None)
        recorder.finish()


def _pass_on_stop(path: Path, stop: threading.Event, over: threading.Event) -> None:
    while not over.wait(_LOOK_S):
        if access.asked_to_stop(path):
            stop.set()
