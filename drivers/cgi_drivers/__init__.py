"""The devices of a single-pixel bench, real and simulated, behind two protocols."""

from cgi_drivers.protocols import Chunk, Detector, DeviceError, Frame, Projector, Stream

__all__ = ["Chunk", "Detector", "DeviceError", "Frame", "Projector", "Stream"]
