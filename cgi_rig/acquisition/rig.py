"""The rig file: which devices make up the bench, and how they are set."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from cgi_drivers.settings import DetectorSettings, ProjectorSettings, Table
from cgi_drivers.simulated import SimulatorSettings
from cgi_rig.settings_file import read_toml, validated


class SyncSettings(Table):
    mode: Literal["markers", "patch", "trigger"] = "markers"
    strict: bool = False
    integration_ms: float = Field(50.0, ge=1, le=10_000)


class Rig(Table):
    projector: ProjectorSettings
    detector: DetectorSettings
    sync: SyncSettings = SyncSettings()
    simulator: SimulatorSettings = SimulatorSettings()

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


def load_rig(path: str | PathLike[str]) -> Rig:
    """Read a rig file. A scene's path is taken from the rig file's folder."""
    path = Path(path)
    rig = parse_rig(read_toml(path, "rig file"), str(path))
    if (scene := path.parent / rig.simulator.scene).is_file():
        simulator = rig.simulator.model_copy(update={"scene": str(scene)})
        return rig.model_copy(update={"simulator": simulator})
    return rig


def parse_rig(tables: dict[str, Any], origin: str = "the rig") -> Rig:
    return validated(Rig, tables, origin)
