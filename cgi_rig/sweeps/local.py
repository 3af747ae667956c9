"""Running jobs in processes on this computer."""

import queue
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from cgi_rig.processes.child import Child, Wanted, received
from cgi_rig.sweeps.jobs import Finished, Job, Outcome, died, perform


class _Worker(Child[Outcome]):
    """It has one job at a time, so if it dies that job is the cause."""

    def __init__(self, results: queue.Queue[tuple[_Worker, Outcome | None]]) -> None:
        super().__init__(_work, (), lambda outcome: results.put((self, outcome)), niceness=0)


def run_locally(jobs: Sequence[Job], workers: int) -> Finished:
    results: queue.Queue[tuple[_Worker, Outcome | None]] = queue.Queue()
    busy: dict[_Worker, Job] = {}
    with ExitStack() as stack:
        waiting = list(reversed(jobs))

        def give_work(worker: _Worker | None) -> None:
            if waiting:
                worker = worker or stack.enter_context(_Worker(results))
                busy[worker] = waiting.pop()
                worker.send(busy[worker])

        for _ in range(workers):
            give_work(None)
        while busy:
            worker, outcome = results.get()
            if job := busy.pop(worker, None):
                give_work(worker if outcome else None)
                yield job, outcome or died(worker.why_it_ended())


def _work(_: Wanted) -> Iterator[Outcome]:
    return map(perform, received())
