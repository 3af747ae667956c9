"""The other end of `child.Child`: it runs the job in a folder, and pickles what that yields.

A pipe would be neater than the flag file, but on Windows a thread that waits on one can hang
imports.
"""

import os
import pickle
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil

_BELOW_NORMAL = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None)


def main(folder: Path, parent_id: int, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this
    if niceness:
        with suppress(psutil.Error):
            psutil.Process().nice(_BELOW_NORMAL or niceness)
    parent = psutil.Process(parent_id)

    def wanted() -> bool:
        if not parent.is_running() or parent.status() == psutil.STATUS_ZOMBIE:
            os._exit(1)
        return (folder / "wanted").exists()

    # Whatever a library prints must stay out of the messages.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    from cgi_drivers import DeviceError
    from cgi_rig.errors import CgiRigError

    function, arguments = pickle.loads((folder / "job").read_bytes())
    try:
        for message in function(wanted, *arguments):
            pickle.dump(message, output)
            output.flush()
    except (CgiRigError, DeviceError) as error:
        pickle.dump(error, output)
        output.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
