"""The run file: writing it, reading it, and making one from other people's readings."""

from cgi_rig.store.run import Run, open_run

__all__ = ["Run", "open_run"]
