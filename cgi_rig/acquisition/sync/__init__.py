"""The synchronizer: from the schedule, the flip times and the trace to checked readings."""

from cgi_rig.acquisition.sync.report import Report
from cgi_rig.acquisition.sync.synchronizer import Synchronizer

__all__ = ["Report", "Synchronizer"]
