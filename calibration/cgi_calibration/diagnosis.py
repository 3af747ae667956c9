"""From a bench's vital signs to what is wrong with it, root cause first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from cgi_calibration.estimate import Estimate
from cgi_calibration.traits import Traits

CODES = (
    *("clipping", "no_signal", "weak_signal", "no_vsync", "slow_display", "backlight"),
    *("ac_coupling", "slow_detector", "inverted", "bit_planes", "aliasing", "clock"),
    *("frame_slips", "dimming", "nonlinear_detector", "hum", "flicker", "drift"),
)
GAIN_STEP_DB, TOP_GAIN_DB = 10, 70

_CLIPPED_SHARE = 0.005
_ROOM_AT_THE_TOP = 0.85
_LEAST_RANGE_USED = 0.02
_LEAST_CONTRAST_TO_NOISE = 720.0  # which gives 15 dB with random patterns of 64×64
_SETTLING_SHARE = 0.25
_SLIP_RATE = 0.001
_HALF_SUM_ERROR = 0.01
_HUM_SHARE, _HUM_V, _HUM_SHARE_ALWAYS = 0.01, 0.015, 0.05
_FLICKER = 0.005
_DRIFT = 0.03
_WITH_DIMMING = 1.2  # the noise of patterns of which every other is dimmed
_ALIASING = 0.004
_CLOCK_ERROR = 5e-4
_WITH_ANOTHER_CAUSE = 0.1  # of the contrast that is asked for


@dataclass(frozen=True)
class Finding:
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


@dataclass(frozen=True)
class Vitals:
    """What was measured of a bench, and None for what was not.

    `contrast` is white's height above black, `peak` the highest sample, and `noise` that of a dark
    reading, all in `unit`. `clipped` is the share of white's samples at the `limit`. `half_sum` is
    by how much two half-frames exceed a white one. `planes` says what is wrong with those.
    `clock_error` is the share by which the detector samples faster than it says.
    """

    contrast: Estimate
    unit: str = "V"
    limit: float | None = None
    gain_db: int | None = None
    vsync: bool | None = None
    slot_s: float | None = None
    peak: float | None = None
    clipped: float = 0.0
    noise: float | None = None
    hum: Estimate | None = None
    hum_hz: float | None = None
    flicker: Estimate | None = None
    drift: Estimate | None = None
    half_sum: Estimate | None = None
    settling_s: Estimate | None = None
    too_late_s: float | None = None
    frames: int = 0
    late_flips: int = 0
    unseen_slips: int = 0
    planes: str | None = None
    clock_error: Estimate | None = None
    traits: Traits = field(default_factory=Traits)

    @property
    def has_signal(self) -> bool:
        return self.contrast.exceeds(0, sigmas=6)

    @property
    def clips(self) -> bool:
        return self.clipped > _CLIPPED_SHARE

    @property
    def is_slow(self) -> bool:
        settling_s, slot_s = self.settling_s, self.slot_s
        return bool(
            settling_s
            and slot_s
            and settling_s.exceeds(_SETTLING_SHARE * slot_s * self.traits.hold, 3)
        )

    @property
    def is_noisy_by_nature(self) -> bool:
        """Whether its readings scatter for a cause that has a finding of its own."""
        traits = self.traits
        aliased = traits.aliasing > _ALIASING and traits.noise > traits.aliasing / 4
        return bool(self.is_slow or traits.coupling_hz or traits.pulses_hz or aliased)


def diagnose(vitals: Vitals) -> list[Finding]:
    findings = [*_of_the_level(vitals), *_of_the_timing(vitals)]
    # Clipping bends and flattens everything that is measured against white.
    if vitals.has_signal and not vitals.clips:
        findings += [*_of_its_kind(vitals), *_of_the_light(vitals)]
    return sorted(findings, key=lambda finding: CODES.index(finding.code))


def best_gain_db(vitals: Vitals) -> int | None:
    """The highest gain that leaves room at the top, and that is not itself too slow."""
    gain_db, peak, limit = vitals.gain_db, vitals.peak, vitals.limit
    if gain_db is None or not peak or not limit or not (vitals.has_signal or vitals.clips):
        return None
    steps = math.floor(20 * math.log10(_ROOM_AT_THE_TOP * limit / abs(peak)) / GAIN_STEP_DB)
    steps = min(steps, -1) if vitals.clips or vitals.is_slow else steps
    top_db = TOP_GAIN_DB - GAIN_STEP_DB * bool(vitals.slot_s and vitals.slot_s < 1.5e-3)
    return min(max(gain_db + GAIN_STEP_DB * steps, 0), top_db)


def expected_snr_db(vitals: Vitals, pixels: int, slots: int = 1) -> float | None:
    """That of random 0/1 patterns on an object that fills them; a smaller object gives more.

    `slots` patterns share a refresh.
    """
    if vitals.noise is None or not vitals.has_signal or vitals.clips:
        return None
    contrast = vitals.contrast.value
    flicker = vitals.flicker.value if vitals.flicker else 0
    noise = math.hypot(
        vitals.noise * (math.sqrt(slots) if slots > 1 else _WITH_DIMMING), flicker * contrast / 2
    )
    return 20 * math.log10(contrast / (2 * math.sqrt(pixels)) / max(noise, 1e-9 * contrast))


def _turn_the_gain(vitals: Vitals, otherwise: str) -> str:
    best_db = best_gain_db(vitals)
    if best_db is None or best_db == vitals.gain_db:
        return otherwise
    return f"turn the gain from {vitals.gain_db} to {best_db} dB and set gain_db to match"


def _of_the_level(vitals: Vitals) -> Iterator[Finding]:
    contrast, unit, noise = vitals.contrast.value, vitals.unit, vitals.noise
    excused = vitals.is_noisy_by_nature or vitals.traits.scans
    least = _LEAST_CONTRAST_TO_NOISE * (_WITH_ANOTHER_CAUSE if excused else 1)
    if vitals.clips:
        at = f" at {vitals.limit:g} {unit}" if vitals.limit else ""
        remedy = _turn_the_gain(vitals, "lower the detector's gain, or dim the light with a filter")
        yield Finding(
            "clipping",
            f"The detector clips{at} on {vitals.clipped:.1%} of bright samples: {remedy}.",
        )
    elif not vitals.has_signal:
        yield Finding(
            "no_signal",
            f"White and black differ by {contrast:.1e} ± {vitals.contrast.uncertainty:.0e} {unit}, "
            "which is nothing: check that projector and detector are on and uncapped, that the "
            "patterns are on the projector's screen, and the detector's cable and channel.",
        )
    elif (noise and contrast < least * noise) or (
        vitals.limit and contrast < _LEAST_RANGE_USED * vitals.limit / 1.5
    ):
        against = f", {contrast / noise:.0f} times a reading's noise" if noise else ""
        remedy = _turn_the_gain(vitals, "shield the detector's cable, and earth it at one end")
        yield Finding(
            "weak_signal",
            f"White is only {contrast:.2g} {unit} above black{against}: {remedy}, or collect "
            "more light with a lens.",
        )


def _of_the_timing(vitals: Vitals) -> Iterator[Finding]:
    if vitals.vsync is False:
        yield Finding(
            "no_vsync",
            "Flips do not wait for the refresh, so each pattern is held by the clock, for many "
            "frames in place of one: turn vsync on in the graphics driver, and give any other "
            "screen the projector's refresh rate.",
        )
    if vitals.is_slow and not vitals.clips and vitals.settling_s and vitals.slot_s:
        yield Finding(
            "slow_detector",
            f"The detector takes {1000 * vitals.settling_s.value:.2g} ms to settle, of a slot of "
            f"{1000 * vitals.slot_s:.2g} ms, and making up for that adds noise: lower its "
            "gain, and remove any filter or long cable. (An LCD looks the same if the object is "
            "only a few rows high.)",
        )
    if vitals.planes and vitals.has_signal and not vitals.clips:
        yield Finding("bit_planes", vitals.planes)
    late, unseen = vitals.late_flips, vitals.unseen_slips
    if vitals.too_late_s:
        yield Finding(
            "frame_slips",
            f"The light comes {1000 * vitals.too_late_s:.0f} ms after its frame, too late to keep "
            "step with: switch off the projector's picture processing (use its game mode).",
        )
    elif late + 2 * unseen > max(1, _SLIP_RATE * vitals.frames):
        remedies = ["close other programs, or lower the refresh rate"] * bool(late)
        remedies += ["set the projector to its native rate, without picture processing"] * bool(
            unseen
        )
        yield Finding(
            "frame_slips",
            f"Of {vitals.frames} frames, {late} were flipped late and {unseen} slipped in the "
            "projector. Patterns near them are shown again, which costs time: "
            f"{'; '.join(remedies)}.",
        )


def _of_its_kind(vitals: Vitals) -> Iterator[Finding]:
    """A run copes with all of these, at some cost."""
    traits, clock = vitals.traits, vitals.clock_error
    if traits.scans and traits.hold > 1:
        yield Finding(
            "slow_display",
            "The display changes row by row, as LCD and OLED panels do, so each pattern is held "
            f"for {traits.hold} refreshes. For more speed raise its refresh rate, or use a DLP "
            "projector.",
        )
    if traits.pulses_hz:
        yield Finding(
            "backlight",
            f"The light is dimmed by switching it at {traits.pulses_hz:.0f} Hz, out of step with "
            "the frames, which adds noise: set the display's brightness to its highest.",
        )
    if traits.coupling_hz:
        yield Finding(
            "ac_coupling",
            f"The detector is AC-coupled, with a corner at {traits.coupling_hz:.2g} Hz. Its steady "
            "level is restored, but wanders: show patterns in pairs, or couple it for DC.",
        )
    if traits.inverted:
        yield Finding(
            "inverted",
            "More light reads lower, so the signal is turned over. That does no harm if the "
            "amplifier inverts. If it is the projector that does, turn its inverted colours off.",
        )
    if traits.aliasing > _ALIASING:
        yield Finding(
            "aliasing",
            "The display's pulses are too sharp for the sampling rate, which makes a frame's mean "
            f"scatter by up to {traits.aliasing:.1%}: raise rate_hz, or put a low-pass filter of "
            "about a third of that rate before the card.",
        )
    if clock and (clock.exceeds(_CLOCK_ERROR) or clock.times(-1).exceeds(_CLOCK_ERROR)):
        yield Finding(
            "clock",
            f"The detector's clock is {1e6 * clock.value:+.0f} ppm off the computer's. The "
            "readings allow for that, but their times do not: for true times, multiply rate_hz by "
            f"{1 + clock.value:.4f}.",
        )


def _of_the_light(vitals: Vitals) -> Iterator[Finding]:
    """Projectors dim their darker frames and detectors flatten their brighter ones, so the sign of
    the half-frames' error tells the two apart.
    """
    contrast, half_sum, hum = vitals.contrast.value, vitals.half_sum, vitals.hum
    if half_sum and not vitals.is_slow and half_sum.times(-1).exceeds(_HALF_SUM_ERROR):
        yield Finding(
            "dimming",
            f"Two half-frames give {-half_sum.value:.1%} less light than one white frame: turn off "
            "the projector's dynamic brightness, eco mode and iris.",
        )
    if half_sum and not vitals.is_slow and half_sum.exceeds(_HALF_SUM_ERROR):
        yield Finding(
            "nonlinear_detector",
            f"Two half-frames read {half_sum.value:.1%} more than one white frame, so the detector "
            "flattens bright light: lower its gain, or spread the spot over more of the diode.",
        )
    if hum and hum.exceeds(min(max(_HUM_SHARE * contrast, _HUM_V), _HUM_SHARE_ALWAYS * contrast)):
        picked_up = vitals.hum_hz and vitals.hum_hz < 80
        remedy = "earth the detector at one end only" if picked_up else "turn off the room's lights"
        yield Finding(
            "hum",
            f"There is {hum.value:.2g} {vitals.unit} of hum at {vitals.hum_hz:.0f} Hz, "
            f"{hum.value / contrast:.1%} of white: {remedy}, and shade the diode.",
        )
    if (
        vitals.flicker
        and not vitals.is_noisy_by_nature
        and vitals.flicker.exceeds(_FLICKER, sigmas=3)
    ):
        yield Finding(
            "flicker",
            f"The lamp varies by {vitals.flicker.value:.1%} from frame to frame, as much as random "
            "patterns do: use Walsh pairs, add a reference diode, or use an LED projector.",
        )
    if drift := vitals.drift:
        verb, size = ("fades", drift) if drift.value > 0 else ("rises", drift.times(-1))
        if size.exceeds(_DRIFT):
            yield Finding(
                "drift",
                f"The light {verb} by {size.value:.1%} a minute: let the projector warm up for a "
                "quarter of an hour, and check that nothing on the bench is creeping.",
            )
