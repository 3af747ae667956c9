"""The rig file: which devices make up the bench, and how they are set."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from cgi_drivers.settings import DetectorSettings, ProjectorSettings, Table
from cgi_drivers.simulated import SimulatorSettings
from cgi_rig.rig.calibration import Calibration, calibration_path, read_calibration
from cgi_rig.settings_file import read_toml, validated

_CALIBRATED = {
    "projector": ("kind", "screen", "region"),
    "detector": ("kind", "gain_db", "range_v", "channel", "terminal", "resource", "query"),
}


class SyncSettings(Table):
    mode: Literal["markers", "patch", "trigger"] = "markers"
    strict: bool = False
    integration_ms: float = Field(50.0, ge=1, le=10_000)


class Rig(Table):
    projector: ProjectorSettings
    detector: DetectorSettings
    sync: SyncSettings = SyncSettings()
    simulator: SimulatorSettings = SimulatorSettings()
    calibration: Calibration | None = Field(None, exclude=True, repr=False)

    def calibrated_settings(self) -> dict[str, Any]:
        """Those that a calibration depends on."""
        tables = self.model_dump(mode="json", exclude_none=True)
        chosen = {
            f"{table}.{key}": tables[table][key]
            for table, keys in _CALIBRATED.items()
            for key in keys
            if key in tables[table]
        }
        return chosen | {"sync.mode": self.sync.mode.replace("patch", "markers")}

    def for_patterns(self, shape: tuple[int, int]) -> Self:
        """With what the calibration found out about the projector."""
        if not self.calibration:
            return self
        projector = self.calibration.projector_for(self.projector, shape)
        return self.model_copy(update={"projector": projector})

    def in_real_time(self) -> Self:
        simulator = self.simulator.model_copy(update={"realtime": True})
        return self.model_copy(update={"simulator": simulator})

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        kind, mode = self.detector.kind, self.sync.mode
        if (kind == "simulated") != (self.projector.kind == "simulated"):
            raise ValueError(
                "simulated and real devices share no light: make both kinds one or the other"
            )
        if kind == "visa" and mode != "markers":
            raise ValueError(f'a meter has no second channel for the {mode} mode: use "markers"')
        if kind == "nidaq" and mode != "markers" and not self.detector.sync_channel:
            raise ValueError(
                f'the {mode} mode needs a sync_channel under [detector], as "Dev1/ai1"'
            )
        return self


def simulated_rig(mode: str = "markers", **simulator: Any) -> Rig:
    """A simulated bench with this sync mode and these `[simulator]` keys."""
    device = {"kind": "simulated"}
    return parse_rig(
        {"projector": device, "detector": device, "sync": {"mode": mode}, "simulator": simulator}
    )


def load_rig(path: str | PathLike[str], *, calibrated: bool = True) -> Rig:
    """Read a rig file, and its calibration if it has one. Paths start from its folder."""
    path = Path(path)
    rig = parse_rig(read_toml(path, "rig file"), str(path))
    if (scene := path.parent / rig.simulator.scene).is_file():
        simulator = rig.simulator.model_copy(update={"scene": str(scene.absolute())})
        rig = rig.model_copy(update={"simulator": simulator})
    if calibrated and (saved := calibration_path(path)).exists():
        calibration = read_calibration(saved)
        calibration.check_settings(rig.calibrated_settings(), saved)
        rig = rig.model_copy(update={"calibration": calibration})
    return rig


def parse_rig(tables: dict[str, Any], origin: str = "the rig") -> Rig:
    return validated(Rig, tables, origin)
