"""A test card for the eye, and a meter for the hand that aims the diode and turns the knob."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
from PIL import Image, ImageDraw

from cgi_calibration.diagnosis import best_gain_db
from cgi_calibration.estimate import Estimate
from cgi_calibration.signal import at_limit
from cgi_drivers import CardStream, Frame
from cgi_rig.acquisition.modes import declared_vitals
from cgi_rig.bench.observer import observing
from cgi_rig.patterns.source import Shape
from cgi_rig.rig.file import Rig, as_rig

_CARD_S = 0.4  # with a black and a white frame, under two flashes a second
_MEAN_S = 0.049


@dataclass(frozen=True)
class MeterReading:
    """`level` is white's mean, and `contrast` its height above black. `gain_db` is the advice.

    `headroom_db` is from the highest sample to the limit, if the detector has one.
    """

    seconds: float
    unit: str
    level: float
    contrast: float
    headroom_db: float | None
    clipping: bool
    has_signal: bool
    gain_db: int | None


def align(rig: Rig | str | PathLike[str]) -> Generator[MeterReading]:
    """Show the card, with a black and a white frame now and then, for as long as this is read."""
    rig = as_rig(rig, calibrated=False)
    with observing(rig, mirrored=True) as observer:
        timing, stream = observer.timing, observer.devices.detector.stream
        start_s = observer.hold(card := draw_card(observer.devices.shape), timing.period_s)[0]
        declared = declared_vitals(rig, stream, timing.period_s, vsync=timing.vsync)
        rate_hz = stream.rate_hz if isinstance(stream, CardStream) else 0
        span = max(1, round(timing.whole(_MEAN_S) * rate_hz))
        while True:
            for grey in (0, 255):
                observer.hold(np.full_like(card, grey), timing.level_s)
            end_s = observer.hold(card, max(_CARD_S, timing.level_s))[-1]
            light = np.hstack([chunk.samples[0] for chunk in observer.chunks_until(end_s, card)])
            overloaded = bool(np.isinf(light).any())
            light = np.where(np.isinf(light), light[np.isfinite(light)].max(initial=0), light)
            # The darkest and the brightest stretch are those two frames, whatever the lag.
            sums = np.concatenate([[0], np.cumsum(light)])
            means = (sums[span:] - sums[:-span]) / span
            peak = float(np.quantile(np.abs(light), 0.995))
            clipping = overloaded or bool(at_limit(np.array(peak), stream.limit))
            contrast = Estimate(float(np.ptp(means)), float(np.median(np.abs(np.diff(light)))) / 8)
            vitals = replace(declared, contrast=contrast, peak=peak, clipped=float(clipping))
            yield MeterReading(
                end_s - start_s,
                stream.unit,
                float(means.max()),
                contrast.value,
                20 * float(np.log10(vitals.limit / max(peak, 1e-9))) if vitals.limit else None,
                clipping,
                vitals.has_signal or not rate_hz,
                best_gain_db(vitals),
            )


def draw_card(shape: Shape) -> Frame:
    """A border and a cross to aim by, a star to focus on, and an F to show mirroring."""
    height, width = shape
    down, across = np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2
    star = (np.hypot(down, across) < 0.3 * min(shape)) & (np.sin(16 * np.arctan2(down, across)) > 0)
    picture = Image.fromarray(star * np.uint8(255))
    pen, side = ImageDraw.Draw(picture), min(shape)
    for left, right in ((0, width - 1), ((width - side) // 2, (width + side) // 2 - 1)):
        pen.rectangle((left, 0, right, height - 1), outline=255)
    pen.line((0, height // 2, width, height // 2), 255)
    pen.line((width // 2, 0, width // 2, height), 255)
    pen.fontmode = "1"
    pen.text(((width - side) // 2 + side // 16, side // 32), "F", 255, font_size=max(side // 4, 1))
    return np.array(picture)
