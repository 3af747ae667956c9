"""The solver's process. It writes updates to its output until its input is closed."""

import os
import pickle
import signal
import sys
import threading
from pathlib import Path


def main(path: str, solver: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which then ends this
    from cgi_rig.errors import CgiRigError
    from cgi_rig.online.follow import follow

    ended = threading.Event()

    def await_end() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    threading.Thread(target=await_end, daemon=True).start()
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        for update in follow(Path(path), solver, ended):
            pickle.dump(update, output)
            output.flush()
    except CgiRigError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
