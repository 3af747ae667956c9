"""Opening the devices that a rig names. Nothing else knows whether they are simulated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cgi_drivers import Detector, Projector, pda100a2
from cgi_drivers.simulated.clock import VirtualClock, WallClock
from cgi_drivers.simulated.devices import SimulatedDetector, SimulatedProjector
from cgi_drivers.simulated.optics import Optics, Witness
from cgi_rig.acquisition.rig import Rig
from cgi_rig.patterns.source import Array, Shape


@dataclass(frozen=True)
class Devices:
    """`truth` is the scene on the pattern grid, where that is known. It is only ever stored."""

    projector: Projector
    detector: Detector
    truth: Array | None = None


@contextmanager
def open_devices(rig: Rig, shape: Shape, witness: Witness | None = None) -> Iterator[Devices]:
    optics = Optics(rig.simulator, shape, witness)
    clock = WallClock() if rig.simulator.realtime else VirtualClock()
    detector = SimulatedDetector(
        rig.simulator,
        optics,
        clock,
        rate_hz=rig.detector.rate_hz,
        range_v=rig.detector.range_v,
        amplifier=pda100a2.GAINS[rig.detector.gain_db],
    )
    yield Devices(SimulatedProjector(rig.simulator, optics, clock), detector, optics.truth)
