"""Starting the window's process. Nothing here imports Qt."""

import os
import queue
import sys
from collections.abc import Iterator
from pathlib import Path

from cgi_rig.errors import CgiRigError
from cgi_rig.processes.child import Child, Wanted

_STARTING_S = 30.0


def has_display() -> bool:
    on_x11_or_wayland = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.platform in ("win32", "darwin") or bool(on_x11_or_wayland)


class LiveWindow(Child[bool]):
    """It keeps off the screen whose corner is at `projector`."""

    def __init__(self, path: Path, solver: str, projector: tuple[int, int] | None) -> None:
        self._opened: queue.Queue[bool | None] = queue.Queue()
        super().__init__(_show, (path.absolute(), solver, projector), self._opened.put)

    def wait_until_open(self) -> None:
        try:
            if self._opened.get(timeout=_STARTING_S):
                return
        except queue.Empty:
            self.process.kill()
        if self.error:
            raise self.error
        remedy = " On Linux, Qt needs the packages that the README lists." * (
            sys.platform == "linux"
        )
        raise CgiRigError(f"The window cannot open ({self.why_it_ended()}).{remedy}")


def _show(_: Wanted, path: Path, solver: str, projector: tuple[int, int] | None) -> Iterator[bool]:
    from cgi_rig.view.window.main import open_window

    application, _window = open_window(path, solver, projector)
    yield True
    application.exec()
    os._exit(0)  # without waiting for a solve
