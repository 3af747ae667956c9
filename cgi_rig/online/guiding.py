"""Steering a run by its image so far: the next patterns, and when to stop.

Each piece of advice rests on a fixed number of valid readings, whenever it is worked
out. On the virtual clock the run waits for it, so a seed fixes the run.
"""

import copy
import logging
import queue
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cgi_rig.online.follow import growing
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.adaptive import Adaptive, Batch, designed
from cgi_rig.patterns.source import Array
from cgi_rig.processes.child import Child, Wanted
from cgi_rig.solvers import make_solver, warm_up
from cgi_rig.solvers.checks.plateau import Plateau, checkpoints

_log = logging.getLogger(__name__)
_SHORTEST_BLOCK = 16
_NICENESS = 5  # ahead of the solvers that only feed a picture
_LOOK_S = 0.1


@dataclass(frozen=True)
class _Question:
    """It is asked once `known` readings are valid: for a `batch`, or else whether to stop."""

    known: int
    batch: Batch | None = None


@dataclass(frozen=True)
class _Advice:
    patterns: Array | None = None
    stop: bool = False


class SolverGuide(Child[_Advice]):
    """If its process dies, patterns are designed without feedback, and the run goes to its end."""

    def __init__(self, path: Path, patterns: Patterns, *, until_settled: bool) -> None:
        source = patterns.source
        self._adaptive = source if isinstance(source, Adaptive) else None
        self._count, self.longest_block, self.enough = len(patterns), len(patterns) * 2, False
        questions = [_Question(known) for known in checkpoints(len(patterns) * until_settled)]
        if self._adaptive:
            questions += [_Question(batch.known, batch) for batch in self._adaptive.batches()]
            frames = self._adaptive.batch_size * (1 + patterns.paired)
            self.longest_block = max(frames, _SHORTEST_BLOCK)
        self._open = deque(sorted(questions, key=lambda question: question.known))
        self._answers: queue.Queue[_Advice | None] = queue.Queue()
        self._fallback: Future[None] | None = None
        arguments = path, self._adaptive, list(self._open)
        super().__init__(_advise, arguments, self._answers.put, _NICENESS)

    def wait_until_ready(self) -> None:
        """Its libraries and kernels take longer to load than the first patterns take to show."""
        if self._answers.get() is None:
            self._fall_back()

    def allowed(self, known: int, *, wait: bool, ended: Wanted) -> int:
        while self._open and (not wait or self._open[0].known <= known):
            try:
                advice = self._answers.get(wait, _LOOK_S)
            except queue.Empty:
                if self._fallback and self._fallback.done():
                    self._fallback.result()
                if wait and not ended():
                    continue
                break
            if advice is None:
                self._fall_back()
                continue
            self._open.popleft()
            self.enough |= advice.stop
            if self._adaptive and advice.patterns is not None:
                self._adaptive.add(advice.patterns)
        return self._adaptive.ready if self._adaptive else self._count

    def _fall_back(self) -> None:
        then = "the other patterns are designed without it" if self._adaptive else "the run goes on"
        _log.warning(
            "The solver that guides the run stopped (%s), so %s.", self.why_it_ended(), then
        )
        questions, source = list(self._open), copy.deepcopy(self._adaptive)

        def answer() -> None:
            for question in questions:
                self._answers.put(_Advice(_design(source, question.batch, None)))

        thread = ThreadPoolExecutor(1)
        self._fallback = thread.submit(answer)
        thread.shutdown(wait=False)


def _advise(
    wanted: Wanted, path: Path, source: Adaptive | None, questions: list[_Question]
) -> Iterator[_Advice]:
    warm_up("learned")
    if source:
        designed((8, 8), 8)
    yield _Advice()
    runs, run, plateau = growing(wanted, path), None, Plateau()
    for question in questions:
        readings = image = None
        if question.known:
            while run is None or run.valid.sum() < question.known:
                run = next(runs)
            readings = run.valid_readings().select(slice(question.known))
            image = make_solver("learned").solve(readings).image
        if question.batch is None and readings and image is not None:
            yield _Advice(stop=plateau.reached(readings, image))
        else:
            yield _Advice(_design(source, question.batch, image))


def _design(source: Adaptive | None, batch: Batch | None, image: Array | None) -> Array | None:
    if source is None or batch is None:
        return None
    source.add(bits := source.design(batch, image))
    return bits
