"""The rig file: which devices make up the bench, and how they are set."""

import difflib
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from cgi_drivers.pda100a2 import GainDb
from cgi_drivers.simulated import SimulatorSettings
from cgi_rig.errors import InputError


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ProjectorSettings(_Table):
    kind: Literal["simulated"]


class DetectorSettings(_Table):
    kind: Literal["simulated"]
    gain_db: GainDb = 30
    rate_hz: float = Field(50_000, ge=5_000, le=2_000_000)
    range_v: float = Field(10.0, gt=0, le=10)


class SyncSettings(_Table):
    mode: Literal["markers"] = "markers"
    strict: bool = False


class Rig(_Table):
    projector: ProjectorSettings
    detector: DetectorSettings
    sync: SyncSettings = SyncSettings()
    simulator: SimulatorSettings = SimulatorSettings()


def simulated_rig(**simulator: Any) -> Rig:
    """A simulated bench with these `[simulator]` keys."""
    device = {"kind": "simulated"}
    return parse_rig({"projector": device, "detector": device, "simulator": simulator})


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
        elif key in ("kind", "mode") and isinstance(value, str):
            folded[key] = value.strip().lower()
    return folded


def _explain(fault: ErrorDetails) -> str:
    table, *inner = map(str, fault["loc"])
    where = f"[{table}] {inner[0]}" if inner else f"[{table}]"
    if fault["type"] == "missing":
        return f"{where} is missing."
    if fault["type"] != "extra_forbidden":
        return f"{where} = {fault['input']!r}: {fault['msg'][0].lower()}{fault['msg'][1:]}."
    model: Any = Rig.model_fields[table].annotation if inner else Rig
    close = difflib.get_close_matches(str(fault["loc"][-1]), model.model_fields, n=1)
    advice = f"did you mean {close[0]}?" if close else f"there are {', '.join(model.model_fields)}."
    return f"{where} is not a {'setting' if inner else 'table'}: {advice}"
