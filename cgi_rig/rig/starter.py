"""A first rig file, from the screens and cards in this computer. Nothing is sent to the network."""

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from cgi_drivers import DeviceError, nidaq, screens
from cgi_rig.errors import InputError

_TEXT = """\
# The bench that cgi-rig runs. Every setting is in docs/rig.md; docs/bench.md helps with the wiring.

[projector]
{screens}
kind = "{projector}"  # "pyglet" for a real projector, or "simulated"
screen = {screen}
# region = [420, 0, 1080, 1080]  # left, top, width, height; by default the whole screen
# flip_x = true
# flip_y = true

[detector]
{cards}
kind = "{detector}"  # "nidaq" for a card, "visa" for a meter or scope, or "simulated"
channel = {channel}
gain_db = 30  # the position of the PDA100A2's knob
# terminal = "differential"  # by default "rse" (shield to AI GND), if the card has that
# reference_channel = "Dev1/ai2"  # a diode that sees the lamp alone, to divide out flicker
# sync_channel = "Dev1/ai1"  # the patch's diode, or the projector's trigger line
# grpc = "host:31763"  # a card behind NI's gRPC device server
# resource = "TCPIP::meter::INSTR"  # the address of a meter or scope

[sync]
mode = "markers"  # or, with a sync_channel, "patch" or "trigger"

[simulator]  # used only if both kinds are "simulated"
scene = "cells"  # or "chart", "letter", "double-slit", or an image file
"""


@dataclass
class _Found:
    """Choices for a setting, each under a description, or else why there are none."""

    what: str
    choices: dict[str, str] = field(default_factory=dict)
    trouble: str = "None is plugged in."

    def lines(self) -> list[str]:
        if self.choices:
            return [f"{self.what} found:", *(f"  {choice}" for choice in self.choices)]
        return [f"{self.what} found: none. {self.trouble}"]

    def comment(self) -> str:
        return "\n".join(f"# {' '.join(line.splitlines())}" for line in self.lines())


def write_starter_rig(path: str | PathLike[str]) -> list[str]:
    """Write a new, commented rig file. Returns what was found, in words."""
    if Path(path).exists():
        raise InputError(f"{path} already exists: edit it, or give another name.")
    displays, cards = _Found("Screens"), _Found("NI cards")
    projector = 1
    try:
        projector = screens.likely_projector(listed := screens.list_screens())
        for number, screen in enumerate(listed):
            displays.choices[f"{number}: {screens.describe(screen)}"] = str(number)
    except DeviceError as error:
        displays.trouble = str(error)
    try:
        for card, inputs in nidaq.list_cards().items():
            if inputs:
                cards.choices[f"{card}: {inputs[0]} to {inputs[-1]}"] = inputs[0]
    except DeviceError as error:
        cards.trouble = str(error)

    real = bool(cards.choices) or len(displays.choices) > 1
    text = _TEXT.format(
        screens=displays.comment(),
        cards=cards.comment(),
        projector="pyglet" if real else "simulated",
        detector="nidaq" if real else "simulated",
        screen=projector,
        channel=json.dumps([*cards.choices.values(), "Dev1/ai0"][0]),
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("x", encoding="utf-8") as file:
        file.write(text)
    verdict = "a real bench" if real else "a simulated bench, as there is no card or second screen"
    return [*displays.lines(), *cards.lines(), f"Wrote {path}, set for {verdict}."]
