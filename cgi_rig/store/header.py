"""All that a run file says of itself. It is plain data: nothing that it names is ever imported."""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from cgi_calibration.diagnosis import Vitals
from cgi_drivers import CardStream, MeterStream
from cgi_rig import limits
from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.source import Array, Source
from cgi_rig.rig.mode import Mode

type Note = str | bool | int | float


class StoredPatterns(Struct, frozen=True):
    """`wanted` is how many the run set out to show, and `recipe` draws them again, if any can."""

    family: str
    encoding: str
    shape: tuple[int, int]
    off: float
    on: float
    paired: bool
    wanted: int
    recipe: dict[str, Any] | None

    def stack(self, source: Source, rows: Array) -> Patterns:
        return Patterns(source, rows, self.off, self.on, self.family, self.paired)


class StopRule(Struct, frozen=True):
    """How a run goes on and ends, beside running out of patterns."""

    continuous: bool = False
    seconds: float | None = None
    until_settled: bool = False


class Segment(Struct, frozen=True):
    """What one `acquire` or `resume` set the synchronizer up from. Its times begin at `start_s`.

    Those of format 1 were `trusting`: their patterns had few guards until a slip had been seen.
    """

    rig: dict[str, Any]
    stream: CardStream | MeterStream
    period_s: float
    vsync: bool
    start_s: float
    screen_origin: tuple[int, int] | None = None
    trusting: bool = False


class Header(Struct, frozen=True, kw_only=True):
    """`rig` and `calibration` are the tables of those files. `trace` says what the samples are.

    `white_bucket` is the scale of the buckets, and `vitals` is the bench as it was last measured.
    `shift` is by how many places imported readings ran late, and `round` is how many patterns an
    imported continuous run went round.
    """

    uuid: str
    created: str
    version: str
    patterns: StoredPatterns
    channels: tuple[str, ...] = ("light",)
    notes: dict[str, Note] = msgspec.field(default_factory=dict)
    finished: bool = False

    rig: dict[str, Any] | None = None
    calibration: dict[str, Any] | None = None
    mode: Mode | None = None
    stop_rule: StopRule = StopRule()
    trace: CardStream | MeterStream | None = None
    segments: tuple[Segment, ...] = ()
    vitals: Vitals | None = None
    white_bucket: float | None = None
    rig_seconds: float | None = None

    imported_from: str | None = None
    shift: int | None = None
    round: int | None = None
    derived_from: str | None = None

    @property
    def wanted(self) -> int:
        """The valid readings that were asked for, which are one round of a continuous run."""
        return self.round or self.patterns.wanted

    @property
    def unit(self) -> str | None:
        return self.trace.unit if self.trace else None

    def as_settings(self) -> dict[str, Any]:
        """As it is stored and exported, without what is None."""
        fields = msgspec.structs.asdict(self).items()
        return {name: json.loads(to_json(value)) for name, value in fields if value is not None}


def header_from(settings: Mapping[str, Any]) -> Header:
    """Raises ValueError if they are not those of a run."""
    header = msgspec.convert(settings, Header)
    limits.check_image_shape(header.patterns.shape)
    limits.check_channels(len(header.channels))
    return header


def to_json(field: object) -> str:
    return json.dumps(msgspec.to_builtins(field, enc_hook=np.generic.item))


def checked_notes(notes: Mapping[str, object] | None) -> dict[str, Note]:
    if not isinstance(notes or {}, Mapping):
        raise InputError('Give the notes as a dictionary, such as {"stage_mm": 12.5}.')
    checked: dict[str, Note] = {}
    for name, given in (notes or {}).items():
        value = given.item() if isinstance(given, np.generic) else given
        finite = not isinstance(value, float) or math.isfinite(value)
        if not (isinstance(name, str) and name and isinstance(value, str | int | float) and finite):
            raise InputError(
                f"The note {name!r} = {given!r} cannot be stored: give each note a name, and a "
                "text or a finite number."
            )
        checked[name] = value
    limits.check_notes(sum(len(name) + len(str(value)) for name, value in checked.items()))
    return checked
