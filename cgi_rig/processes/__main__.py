"""The other end of `child.Child`: it runs the job that it is sent, and pickles what that yields."""

import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

_BELOW_NORMAL = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None)


class _Outbox(logging.Handler):
    """Messages for the parent, among which are this process's warnings."""

    def __init__(self, pipe: BinaryIO) -> None:
        super().__init__()
        self._pipe, self._sending = pipe, threading.Lock()

    def send(self, message: object) -> None:
        with self._sending:
            pickle.dump(message, self._pipe)
            self._pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        plain = {"msg": record.getMessage(), "args": None, "exc_info": None}
        self.send(logging.makeLogRecord(vars(record) | plain))


def main(flag: Path, parent_id: int, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this
    folders, job = pickle.load(sys.stdin.buffer)
    sys.path += [folder for folder in folders if folder not in sys.path]
    if niceness:
        with suppress(psutil.Error):
            psutil.Process().nice(_BELOW_NORMAL or niceness)
    parent = psutil.Process(parent_id)

    # A pipe would be neater than the flag, but on Windows a thread that waits on one hangs imports.
    def wanted() -> bool:
        if not parent.is_running() or parent.status() == psutil.STATUS_ZOMBIE:
            os._exit(1)
        return flag.exists()

    # Whatever a library prints must stay out of the messages.
    outbox = _Outbox(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    for name in ("cgi_rig", "cgi_drivers"):
        logging.getLogger(name).addHandler(outbox)
    from cgi_drivers import DeviceError
    from cgi_rig.errors import CgiRigError

    function, arguments = pickle.loads(job)
    try:
        for message in function(wanted, *arguments):
            outbox.send(message)
    except (CgiRigError, DeviceError) as error:
        outbox.send(error)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
