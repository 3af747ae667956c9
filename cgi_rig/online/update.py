"""What the solver's process sends back."""

from dataclasses import dataclass

from cgi_rig.patterns.source import Array
from cgi_rig.solvers.result import Verdict


@dataclass(frozen=True)
class Update:
    """The image from so many valid readings. The last, once the run has ended, has a `verdict`."""

    readings: int
    image: Array
    verdict: Verdict | None = None
