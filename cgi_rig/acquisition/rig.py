"""The rig file: which devices make up the bench, and how they are set."""

import difflib
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from cgi_drivers.settings import DetectorSettings, ProjectorSettings, Table
from cgi_drivers.simulated import SimulatorSettings
from cgi_rig.errors import InputError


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
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the rig file {path} ({error.strerror}): check the path."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"The rig file {path} is not UTF-8 text: save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"The rig file {path} is not valid TOML: {error}. Put text in double quotes, write "
            "decimals with a point, and write paths with / in place of \\."
        ) from error
    rig = parse_rig(tables, str(path))
    if (scene := path.parent / rig.simulator.scene).is_file():
        simulator = rig.simulator.model_copy(update={"scene": str(scene)})
        return rig.model_copy(update={"simulator": simulator})
    return rig


def parse_rig(tables: dict[str, Any], origin: str = "the rig") -> Rig:
    try:
        return Rig.model_validate(_fold_case(tables))
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(fault)}" for fault in error.errors())
        raise InputError(f"Correct these settings in {origin}:{faults}") from error


def _fold_case(table: dict[str, Any]) -> dict[str, Any]:
    """Keys, and the values that are names of ours, in lower case."""
    folded = {key.lower(): value for key, value in table.items()}
    if len(folded) < len(table):
        twice = next(key for key in folded if sum(key == k.lower() for k in table) > 1)
        raise InputError(f"The rig has {twice!r} twice, in different letter case: keep one.")
    for key, value in folded.items():
        if isinstance(value, dict):
            folded[key] = _fold_case(value)
        elif key in ("kind", "mode", "terminal") and isinstance(value, str):
            folded[key] = value.strip().lower()
    return folded


def _explain(fault: ErrorDetails) -> str:
    table, *inner = map(str, fault["loc"] or ["rig"])
    where = f"[{table}] {inner[0]}" if inner else f"[{table}]"
    if fault["type"] == "value_error":
        return f"{where}: {fault['ctx']['error']}."
    if fault["type"] == "missing":
        return f"{where} is missing."
    if fault["type"] != "extra_forbidden":
        return f"{where} = {fault['input']!r}: {fault['msg'][0].lower()}{fault['msg'][1:]}."
    model: Any = Rig.model_fields[table].annotation if inner else Rig
    close = difflib.get_close_matches(str(fault["loc"][-1]), model.model_fields, n=1)
    advice = f"did you mean {close[0]}?" if close else f"there are {', '.join(model.model_fields)}."
    return f"{where} is not a {'setting' if inner else 'table'}: {advice}"
