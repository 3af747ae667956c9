"""What the solver's process sends back."""

from dataclasses import dataclass

from cgi_rig.patterns.source import Array


@dataclass(frozen=True)
class Update:
    """The image from the first `readings` valid readings. `final` once the run has ended."""

    readings: int
    image: Array
    noise_std: float | None
    notes: tuple[str, ...]
    final: bool
