"""The run file: its header, reading it, writing it, and upgrading older ones."""

from cgi_rig.store.run import Run, open_run

__all__ = ["Run", "open_run"]
