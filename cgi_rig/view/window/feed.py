"""What the window shows, worked out in threads of its own so that it never freezes."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cgi_rig.errors import CgiRigError, InputError
from cgi_rig.patterns.source import Array
from cgi_rig.reconstruction import RunSolver
from cgi_rig.rig.mode import Mode
from cgi_rig.solvers import Result, warm_up
from cgi_rig.store import Run, access, open_run
from cgi_rig.store.database import stored_readings
from cgi_rig.store.raw import read_trace

_POLL_S = 0.03
_USUAL_REFRESHES = 36
_TRACE_REFRESHES: dict[Mode | None, int] = {Mode.TRIGGER: 3, Mode.HELD: 360}
_CURVE_POINTS = 10


@dataclass(frozen=True)
class Choice:
    """`first` is how many valid readings to use, or None for all that there are by then."""

    solver: str
    first: int | None = None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A run as it stands. `blocks` are those of `Run.blocks`."""

    run: Run
    blocks: Array
    recording: bool


@dataclass(frozen=True, eq=False)
class Picture:
    """The result from `count` valid readings, and the trace that leads up to the last of them."""

    choice: Choice
    count: int
    result: Result
    trace: tuple[Array, Array] | None


class _SupersededError(Exception):
    pass


@dataclass
class Feed:
    """Set `choice`, and read the rest, from any thread."""

    path: Path
    choice: Choice
    snapshot: Snapshot | None = None
    picture: Picture | None = None
    errors: tuple[Picture, Array | None] | None = None
    qualities: dict[tuple[str, int], float] = field(default_factory=dict)
    trouble: str = ""
    _stored: tuple[int, bool] | None = None
    _solved: tuple[Choice, Run | None] | None = None
    _solvers: dict[str, RunSolver] = field(default_factory=dict)

    def start(self) -> None:
        for work in (self._read, self._solve, self._check):
            threading.Thread(target=self._repeat, args=[work], daemon=True).start()

    def _repeat(self, work: Callable[[], None]) -> None:
        while True:
            try:
                with suppress(_SupersededError):
                    work()
            except Exception as error:  # a window that says why is better than one that freezes
                self.trouble = str(error) if isinstance(error, CgiRigError) else repr(error)
            time.sleep(_POLL_S)

    def _read(self) -> None:
        with suppress(InputError):  # the file may not be there yet
            stored = stored_readings(self.path), access.is_recording(self.path)
            if stored != self._stored:
                self.snapshot, self._stored = (
                    _caught_up(self.snapshot, self.path, stored[1]),
                    stored,
                )

    def _solve(self) -> None:
        choice, snapshot = self.choice, self.snapshot
        warm_up(choice.solver)
        if not snapshot or self._solved == (
            task := (choice, None if choice.first else snapshot.run)
        ):
            return
        self._solved, self.trouble, run = task, "", snapshot.run

        def go_on(_: float) -> None:
            if self.choice != choice:
                self._solved = None
                raise _SupersededError

        # Once the run has ended, from cold, so that the image is the one that `reconstruct` gives.
        solver = self._solvers.pop(choice.solver, None) if snapshot.recording else None
        solver = solver or RunSolver(choice.solver)
        if result := solver.solve(run, choice.first, go_on):
            rows = np.flatnonzero(run.valid)[: choice.first]
            last = len(run) - 1 if choice.first is None else rows[-1]
            self.picture = Picture(choice, len(rows), result, _trace_before(run, last))
        self._solvers = {choice.solver: solver}

    def _check(self) -> None:
        """The newest picture's errors and quality, and in spare time earlier ones' quality."""
        picture, snapshot = self.picture, self.snapshot
        if not picture or not snapshot:
            return
        run, solver = snapshot.run, picture.choice.solver
        if not self.errors or self.errors[0] is not picture:
            try:
                self.errors = picture, picture.result.std
            except BaseException:
                self.errors = picture, None
                raise
            self.qualities = {
                **self.qualities,
                (solver, run.skipped + picture.count): picture.result.quality,
            }
        elif not snapshot.recording:
            valid = int(run.valid.sum())
            known = np.array([count for name, count in self.qualities if name == solver] or [0])
            for count in valid * np.arange(1, _CURVE_POINTS) // _CURVE_POINTS:
                if count and np.abs(known - count).min() > valid / _CURVE_POINTS / 2:
                    result = RunSolver(solver).solve(run, int(count))
                    quality = result.quality if result else np.nan
                    self.qualities = {**self.qualities, (solver, int(count)): quality}
                    return


def _caught_up(last: Snapshot | None, path: Path, recording: bool) -> Snapshot:
    """While a run grows, only what is new is read."""
    if not (last and recording):
        run = open_run(path, recent=recording)
        return Snapshot(run, run.blocks(), recording)
    run = last.run.caught_up(recent=True)
    if run.header.uuid != last.run.header.uuid:
        return Snapshot(run, run.blocks(), recording)
    kept = last.blocks[last.blocks[:, 1] >= run.times_s[0]] if run.skipped else last.blocks
    return Snapshot(run, np.vstack([kept, run.blocks(last.run.skipped + len(last.run))]), recording)


def _trace_before(run: Run, row: int) -> tuple[Array, Array] | None:
    if not run.header.segments:
        return None
    end_s, period_s = run.times_s[row], run.header.segments[-1].period_s
    length_s = _TRACE_REFRESHES.get(run.header.mode, _USUAL_REFRESHES) * period_s
    samples, times_s = read_trace(run.path, end_s - 0.85 * length_s, end_s + 0.15 * length_s)
    return times_s, samples[0]
