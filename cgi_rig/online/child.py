"""A generator that runs in a process of its own."""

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

Wanted = Callable[[], bool]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Child[T]:
    """Inside `with`, `job(wanted, *arguments)` runs. `wanted()` is true until `wind_up`.

    From another thread, `hear` is given all that the job yields, and at its end None. Leaving
    kills it, unless it has been told to `stay`.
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
            scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self._folder = folder = Path(stack.enter_context(scratch))
            (folder / "wanted").touch()
            (folder / "job").write_bytes(pickle.dumps(self._job))
            # Not multiprocessing, which would run an unguarded user's script a second time.
            command = [sys.executable, "-P", "-m", "cgi_rig.online", str(folder), str(os.getpid())]
            self._complaints = stack.enter_context((folder / "complaints").open("w+b"))
            self.process = subprocess.Popen(
                [*command, str(self._niceness)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                env={**os.environ, **_ONE_THREAD, "PYTHONIOENCODING": "utf-8"},
            )
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._listener.start()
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

    def wind_up(self) -> None:
        """Tell the job that no more is wanted, and wait for its end."""
        (self._folder / "wanted").unlink(missing_ok=True)
        self._listener.join()

    def why_it_ended(self) -> str:
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines()
        return str(self.error or (lines[-1] if lines else "it was killed"))

    def _listen(self) -> None:
        assert self.process.stdout
        try:
            with suppress(EOFError, pickle.UnpicklingError), self.process.stdout as messages:
                while not isinstance(message := pickle.load(messages), Exception):
                    self._hear(message)
                self.error = message
        finally:
            self.process.wait()
            self._hear(None)
