"""A bench in software: a projector and a detector that share light and nothing else."""

from cgi_drivers.simulated.settings import SimulatorSettings

__all__ = ["SimulatorSettings"]
