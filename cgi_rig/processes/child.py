"""A generator that runs in a process of its own."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import cloudpickle

from cgi_rig.errors import InputError

Wanted = Callable[[], bool]

KILLED = "it was killed"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Child[T]:
    """Inside `with`, `job(wanted, *arguments)` runs. `wanted()` is true until `wind_up`.

    From another thread, `hear` is given all that the job yields, and at its end None. Its
    warnings are logged here. Leaving kills it, unless it has been told to `stay`.
    """

    def __init__(
        self,
        job: Callable[..., Iterator[T]],
        arguments: tuple[Any, ...],
        hear: Callable[[T | None], None],
        niceness: int = 10,
    ) -> None:
        self.error: Exception | None = None
        self.stay = False
        self._job, self._hear, self._niceness = (job, arguments), hear, niceness

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            job = _pickled(self._job)
            self._flag = Path(stack.enter_context(tempfile.TemporaryDirectory()), "wanted")
            self._flag.touch()
            self._complaints = stack.enter_context(tempfile.TemporaryFile())
            # Not multiprocessing, which would run an unguarded user's script a second time.
            command = [sys.executable, "-P", "-m", "cgi_rig.processes", str(self._flag)]
            self.process = subprocess.Popen(
                [*command, str(os.getpid()), str(self._niceness)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                env={**os.environ, **_ONE_THREAD, "PYTHONIOENCODING": "utf-8"},
            )
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._listener.start()
            stack.callback(self._hang_up)
            self.send(([str(Path(folder).absolute()) for folder in sys.path], job))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            if not self.stay:
                self.process.kill()
                self._listener.join()

    @property
    def running(self) -> bool:
        return self._listener.is_alive()

    def send(self, message: object) -> None:
        """For a job that reads `received()`. If its process has died, `hear` is told so."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.write(_pickled(message))
            self.process.stdin.flush()

    def wind_up(self) -> None:
        """Tell the job that no more is wanted, and wait for its end."""
        self._flag.unlink(missing_ok=True)
        self._listener.join()

    def why_it_ended(self) -> str:
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines()
        return str(self.error or (lines[-1] if lines else KILLED))

    def _hang_up(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()

    def _listen(self) -> None:
        assert self.process.stdout
        try:
            with suppress(EOFError, pickle.UnpicklingError), self.process.stdout as messages:
                while not isinstance(message := pickle.load(messages), Exception):
                    if not isinstance(message, logging.LogRecord):
                        self._hear(message)
                    elif (logger := logging.getLogger(message.name)).isEnabledFor(message.levelno):
                        logger.handle(message)
                self.error = message
        finally:
            self.process.wait()
            self._hear(None)


def received() -> Iterator[Any]:
    """In a child: what its parent sends."""
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        yield pickle.load(sys.stdin.buffer)


def _pickled(message: object) -> bytes:
    """cloudpickle can also send a function that was defined in a notebook or a script."""
    try:
        return bytes(cloudpickle.dumps(message))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"A function of yours cannot be sent to another process ({error}): put it in a module, "
            "and name it as module:name."
        ) from error
