"""The solver's process. It writes updates to its output for as long as a flag file exists.

A pipe would be neater than a file, but on Windows a thread that waits on one can hang imports.
"""

import pickle
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil

_LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10)


def main(path: str, solver: str, flag: str, parent_id: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which then ends this
    with suppress(psutil.Error):
        psutil.Process().nice(_LOW_PRIORITY)
    from cgi_rig.errors import CgiRigError
    from cgi_rig.online.follow import follow

    parent = psutil.Process(int(parent_id))

    def running() -> bool:
        if not parent.is_running():
            sys.exit()
        return Path(flag).exists()

    output, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        for update in follow(Path(path), solver, running):
            pickle.dump(update, output)
            output.flush()
    except CgiRigError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
