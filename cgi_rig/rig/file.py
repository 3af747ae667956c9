"""A rig: which devices make up the bench, and how they are set."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_jsonable_python

from cgi_drivers.settings import USUAL_PLANE_ORDER, CardSettings, ScreenSettings, VisaSettings
from cgi_drivers.simulated import SimulatorSettings
from cgi_rig import plugins
from cgi_rig.errors import InputError
from cgi_rig.rig.calibration import Calibration, calibration_path, read_calibration
from cgi_rig.rig.tables import (
    DETECTORS,
    PROJECTORS,
    SIMULATED,
    OwnSettings,
    RigTables,
    SyncSettings,
)
from cgi_rig.settings_file import read_toml, validated

type Settings = Mapping[str, object]
"""New values under names such as "detector.gain_db". None stands for the default."""


@dataclass(frozen=True, eq=False)
class OpenDevices:
    """A lab's own objects, which it opens and closes itself."""

    projector: Any
    detector: Any
    virtual: bool


@dataclass(frozen=True)
class Rig:
    projector: ScreenSettings | OwnSettings
    detector: CardSettings | VisaSettings | OwnSettings
    sync: SyncSettings
    simulator: SimulatorSettings
    calibration: Calibration | None = field(default=None, repr=False)
    open_devices: OpenDevices | None = field(default=None, repr=False)
    written: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    folder: Path = field(default=Path(), repr=False, compare=False)

    def with_settings(self, settings: Settings) -> Rig:
        """A copy with other settings, checked as if they stood in the rig file."""
        for name in settings if self.open_devices else ():
            if name.lower().startswith(("projector", "detector")) and "plane_order" not in name:
                raise InputError(
                    f"{name} cannot reach a device that is open: set it on your object."
                )
        changed = parse_rig(_overridden(self.written, settings), "the rig", self.folder)
        return replace(changed, open_devices=self.open_devices).with_calibration(self.calibration)

    def with_calibration(self, calibration: Calibration | None, origin: Path | None = None) -> Self:
        """A copy with a calibration that was made for these settings, or with none."""
        if calibration:
            calibration.check_settings(self.calibrated_settings(), origin or "The calibration")
        return replace(self, calibration=calibration)

    @property
    def gain_db(self) -> int | None:
        """The photodiode's knob, where turning it changes what a card sees."""
        return self.detector.gain_db if isinstance(self.detector, CardSettings) else None

    @property
    def region(self) -> tuple[int, int, int, int] | None:
        return self.projector.region if isinstance(self.projector, ScreenSettings) else None

    @property
    def own_kinds(self) -> list[str]:
        devices = self.projector, self.detector
        return list(dict.fromkeys(d.kind for d in devices if isinstance(d, OwnSettings)))

    def tables(self) -> dict[str, Any]:
        """Every setting, defaults too, as a rig file would have it."""

        def plain(table: Any) -> dict[str, Any]:
            if isinstance(table, OwnSettings):
                order = (
                    {"plane_order": table.plane_order}
                    if table.plane_order != USUAL_PLANE_ORDER
                    else {}
                )
                return {
                    "kind": table.kind,
                    **to_jsonable_python(table.options, fallback=repr),
                    **order,
                }
            return dict(table.model_dump(mode="json"))

        return {name: plain(getattr(self, name)) for name in RigTables.model_fields}

    def calibrated_settings(self) -> dict[str, Any]:
        """Those that a calibration depends on."""
        chosen = {
            f"{name}.{key}": getattr(device, key)
            for name, device in (("projector", self.projector), ("detector", self.detector))
            for key in device.calibrated
        }
        chosen["sync.mode"] = self.sync.mode.without_patch
        return dict(to_jsonable_python(chosen, fallback=repr))

    def for_patterns(self, shape: tuple[int, int]) -> Self:
        """With the planes in their true order, and the patterns on the object, if that is known.

        A region that the user has set stays.
        """
        if not self.calibration:
            return self
        found: dict[str, Any] = {"plane_order": self.calibration.plane_order}
        if isinstance(self.projector, ScreenSettings) and not self.projector.region:
            found["region"] = self.calibration.region_for(shape, self.projector.pixel_aspect)
        update = {key: value for key, value in found.items() if value}
        return replace(self, projector=self.projector.model_copy(update=update))

    def in_real_time(self) -> Self:
        return replace(self, simulator=self.simulator.model_copy(update={"realtime": True}))


def simulated_rig(mode: str = "markers", **simulator: Any) -> Rig:
    """A simulated bench with this sync mode and these `[simulator]` keys."""
    device = {"kind": SIMULATED}
    return parse_rig(
        {"projector": device, "detector": device, "sync": {"mode": mode}, "simulator": simulator}
    )


def custom_rig(projector: object, detector: object, virtual: bool = False) -> Rig:
    """A bench of your own open devices. `docs/own.md` says what each must have.

    If they are `virtual`, their time passes only inside the projector's `show`.
    """
    devices = {"projector": projector, "detector": detector}
    for name, device in devices.items():
        if isinstance(device, type | str):
            raise InputError(
                f"custom_rig needs the {name} itself, not its class or name: open one."
            )
    tables = {name: {"kind": plugins.name_of(type(device))} for name, device in devices.items()}
    return replace(parse_rig(tables), open_devices=OpenDevices(projector, detector, virtual))


def load_rig(
    path: str | PathLike[str], *, calibrated: bool = True, settings: Settings | None = None
) -> Rig:
    """Read a rig file, and its calibration if it has one. Paths start from its folder.

    `settings` go before those in the file, as with `Rig.with_settings`.
    """
    path = Path(path)
    origin = f"{path}, or in what was set beside it" if settings else str(path)
    tables = _overridden(read_toml(path, "rig file"), settings or {})
    rig = parse_rig(tables, origin, path.parent)
    if calibrated and (saved := calibration_path(path)).exists():
        return rig.with_calibration(read_calibration(saved), saved)
    return rig


def as_rig(rig: Rig | str | PathLike[str], *, calibrated: bool = True) -> Rig:
    return rig if isinstance(rig, Rig) else load_rig(rig, calibrated=calibrated)


def parse_rig(tables: Mapping[str, Any], origin: str = "the rig", folder: Path = Path()) -> Rig:
    """From tables that a user gave. Their own modules and scene may lie in `folder`."""
    rig = rig_as_stored(tables, origin)
    _check_name("projector", rig.projector.kind, PROJECTORS)
    _check_name("detector", rig.detector.kind, DETECTORS)
    scenes = (place / rig.simulator.scene for place in (folder, Path()))
    if scene := next(filter(Path.is_file, scenes), None):
        simulator = rig.simulator.model_copy(update={"scene": str(scene.absolute())})
        rig = replace(rig, simulator=simulator)
    return replace(rig, folder=folder.absolute())


def _check_name(kind: plugins.Kind, name: str, built_in: Collection[str]) -> None:
    if name not in built_in and ":" not in name:
        plugins.import_path(kind, name, built_in)


def rig_as_stored(tables: Mapping[str, Any], origin: str) -> Rig:
    """Its own devices need not be installed here."""
    checked = validated(RigTables, dict(tables), origin)
    return Rig(checked.projector, checked.detector, checked.sync, checked.simulator, written=tables)


def _overridden(tables: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    changed = {name: copy.copy(table) for name, table in tables.items()}
    for name, value in settings.items():
        table_name, _, key = (part.strip() for part in str(name).partition("."))
        table = changed.setdefault(_as_written(table_name, changed), {})
        if not key or not isinstance(table, dict):
            raise InputError(
                f"{name!r} is not a setting's full name: give its table too, as detector.gain_db."
            )
        table[key := _as_written(key, table)] = value
        if value is None:
            del table[key]
    return changed


def _as_written(key: str, table: Mapping[str, Any]) -> str:
    return next((other for other in table if other.lower() == key.lower()), key)
