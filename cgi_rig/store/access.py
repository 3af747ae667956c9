"""Who may write to a run, and how another process asks it to stop. Both are files beside it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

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
        lock.release()
        for suffix in ("stop", "lock"):
            with suppress(OSError):
                _beside(path, suffix).unlink()


def is_recording(path: Path) -> bool:
    if not _beside(path, "lock").exists():
        return False
    try:
        with FileLock(_beside(path, "lock"), timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a lock file left on read-only media
        return False


def ask_to_stop(path: Path) -> None:
    if is_recording(path):
        _beside(path, "stop").touch()


def asked_to_stop(path: Path) -> bool:
    return _beside(path, "stop").exists()
