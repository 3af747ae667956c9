"""The devices of a single-pixel bench, real and simulated, behind two protocols."""

from cgi_drivers.protocols import (
    Box,
    CardStream,
    Chunk,
    Detector,
    DeviceError,
    Frame,
    MeterStream,
    Projector,
    Stream,
)

__all__ = [
    "Box",
    "CardStream",
    "Chunk",
    "Detector",
    "DeviceError",
    "Frame",
    "MeterStream",
    "Projector",
    "Stream",
]
