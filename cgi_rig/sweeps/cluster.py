"""Running jobs on a Dask cluster."""

import itertools
import logging
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED
from dataclasses import replace
from importlib.metadata import version

from cgi_rig.errors import CgiRigError
from cgi_rig.sweeps.jobs import Finished, Job, Outcome, died, perform
from cgi_rig.sweeps.subjects import Subject

_log = logging.getLogger(__name__)

_CONNECT_S = 10
_QUEUED_ON_CLUSTER = 2000
_QUIET_S = 5.0


def run_on_cluster(jobs: Sequence[Job], address: str) -> Finished:
    """The scheduler gives a lost worker's jobs to the others."""
    try:
        import distributed
    except ImportError as error:
        raise CgiRigError(
            '--scheduler needs Dask: run `pip install ".[cluster]"` in a clone of cgi-rig, here '
            "and on every worker."
        ) from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise CgiRigError(
            f"No Dask scheduler answers at {address} ({error}): start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        # As tasks, not scattered data, so that they are sent once and yet outlive a worker.
        subjects = {
            subject: client.submit(_unchanged, subject, pure=False)
            for subject in dict.fromkeys(job.subject for job in jobs)
        }
        waiting, warned = iter(jobs), False
        running: dict[distributed.Future, Job] = {}
        while True:
            for job in itertools.islice(waiting, _QUEUED_ON_CLUSTER - len(running)):
                light = replace(job, subject=Subject(job.subject.name, "", None))
                arguments = light, subjects[job.subject], version("cgi-rig")
                running[client.submit(_perform_there, *arguments, pure=False)] = job
            if not running:
                return
            try:
                done = distributed.wait(list(running), _QUIET_S, FIRST_COMPLETED).done
            except TimeoutError:
                if not warned and client.status == "running" and not client.nthreads():
                    _log.warning("The cluster has no worker: start `dask worker %s`.", address)
                    warned = True
                continue
            except distributed.client.CancelledError as error:
                raise _lost(address) from error
            for future in done:
                try:
                    outcome = future.result()
                except distributed.KilledWorker:
                    outcome = died()
                except (distributed.client.CancelledError, OSError) as error:
                    raise _lost(address) from error
                except Exception as error:
                    outcome = Outcome({"error": f"The worker could not run it: {error!r}"})
                yield running.pop(future), outcome


def _lost(address: str) -> CgiRigError:
    return CgiRigError(
        f"The scheduler at {address} dropped the sweep: check its log, and that every worker has "
        "cgi-rig and any modules of your own installed. The finished jobs are kept, and the same "
        "command carries on."
    )


def _unchanged(subject: Subject) -> Subject:
    return subject


def _perform_there(job: Job, subject: Subject, wanted_version: str) -> Outcome:
    if (found := version("cgi-rig")) != wanted_version:
        return Outcome(
            {"error": f"The worker has cgi-rig {found}: install {wanted_version} on it."}
        )
    return perform(replace(job, subject=subject))
