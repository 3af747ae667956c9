"""Who may write to a run, and how another process asks it to stop. Both are files beside it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cgi_rig.errors import InputError

_PATIENCE_S = 0.5  # a watcher takes the lock for an instant


def _beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}-{suffix}")


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """The system lets go of the lock when a process dies, so a crash never leaves a run locked."""
    lock = FileLock(_beside(path, "lock"))
    try:
        lock.acquire(_PATIENCE_S)
    except Timeout as error:
        raise InputError(
            f"Another process is recording {path}: stop that first, or follow it with `cgi-rig "
            "watch`."
        ) from error
    try:
        _beside(path, "stop").unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):
            _beside(path, "stop").unlink()
        _release(lock)


def _release(lock: BaseFileLock) -> None:
    """After its release the lock file may be the next writer's, so it is removed before.

    Windows cannot remove a file that is open, and there the library sees to it.
    """
    if os.name != "nt":
        with suppress(OSError):
            Path(lock.lock_file).unlink()
    lock.release()


def is_recording(path: Path) -> bool:
    if not _beside(path, "lock").exists():
        return False
    try:
        (lock := FileLock(_beside(path, "lock"))).acquire(0)
    except Timeout:
        return True
    except OSError:  # a lock file left on read-only media
        return False
    _release(lock)
    return False


def ask_to_stop(path: Path) -> None:
    if is_recording(path):
        _beside(path, "stop").touch()


def asked_to_stop(path: Path) -> bool:
    return _beside(path, "stop").exists()
