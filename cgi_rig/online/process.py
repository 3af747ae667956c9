"""Starting the solver's process and listening to it."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from typing import Self

from cgi_rig.errors import CgiRigError, look_up
from cgi_rig.online.update import Update
from cgi_rig.solvers import DEFAULT_SOLVER, SOLVERS

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class LiveSolver:
    """Inside `with`, another process follows a run file, which need not exist yet.

    `on_update` is called from another thread with each new image.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        solver: str = DEFAULT_SOLVER,
        on_update: Callable[[Update], None] = lambda update: None,
    ) -> None:
        look_up("solver", solver, SOLVERS)
        self.latest: Update | None = None
        self._arguments, self._on_update = [os.fspath(path), solver], on_update

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            self._flag = Path(folder, "running")
            self._flag.touch()
            self._complaints = stack.enter_context(Path(folder, "complaints").open("w+b"))
            # Not multiprocessing, which would run an unguarded user's script a second time.
            command = [sys.executable, "-P", "-m", "cgi_rig.online", *self._arguments]
            self._process = stack.enter_context(
                subprocess.Popen(
                    [*command, str(self._flag), str(os.getpid())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=self._complaints,
                    env={**os.environ, **_ONE_THREAD, "PYTHONIOENCODING": "utf-8"},
                )
            )
            self._listener = threading.Thread(target=self._listen)
            self._listener.start()
            stack.callback(self._listener.join)
            stack.callback(self._process.kill)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def finish(self) -> Update:
        """Once the run has ended: wait for the image from all its readings."""
        self._flag.unlink(missing_ok=True)
        self._listener.join()
        if self.latest and self.latest.verdict:
            return self.latest
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines()
        raise CgiRigError(
            f"The solver stopped without a last image ({lines[-1] if lines else 'it was killed'}). "
            "The run file is not affected: use `cgi-rig reconstruct` on it."
        )

    def _listen(self) -> None:
        assert self._process.stdout
        with suppress(EOFError, pickle.UnpicklingError), self._process.stdout as updates:
            while True:
                self.latest = update = pickle.load(updates)
                self._on_update(update)
