"""Reading a TOML file that a person typed, with errors that say what to correct."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cgi_rig.errors import InputError

_OUR_NAMES = ("kind", "mode", "terminal", "noise", "plots", "family", "name")


def read_toml(path: Path, what: str) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} {path} ({error.strerror}): check the path."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"The {what} {path} is not UTF-8 text: save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"The {what} {path} is not valid TOML: {error}. Put text in double quotes, write "
            "decimals with a point, and write paths with / in place of \\."
        ) from error


def validated[Model: BaseModel](model: type[Model], tables: dict[str, Any], origin: str) -> Model:
    try:
        return model.model_validate(_fold_case(tables, origin))
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(model, fault)}" for fault in error.errors())
        raise InputError(f"Correct these settings in {origin}:{faults}") from error


def _fold_case(value: Any, origin: str, key: str = "") -> Any:
    """Keys, and the values that are names of ours, in lower case."""
    if isinstance(value, list):
        return [_fold_case(item, origin, key) for item in value]
    if not isinstance(value, dict):
        return value.strip().lower() if key in _OUR_NAMES and isinstance(value, str) else value
    keys = [name.lower() for name in value]
    if twice := [name for name in keys if keys.count(name) > 1]:
        raise InputError(f"{twice[0]!r} is in {origin} twice, in different letter case: keep one.")
    return {k: _fold_case(item, origin, k) for k, item in zip(keys, value.values(), strict=True)}


def _explain(model: type[BaseModel], fault: ErrorDetails) -> str:
    where, place = "the file", fault["loc"]
    if place:
        where, field = str(place[0]), model.model_fields.get(str(place[0]))
        if field and isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            where, model = " ".join([f"[{where}]", *map(str, place[1:2])]), field.annotation
    if fault["type"] == "value_error":
        return f"{where}: {fault['ctx']['error']}."
    if fault["type"] == "missing":
        return f"{where} is missing."
    if fault["type"] != "extra_forbidden":
        return f"{where} = {fault['input']!r}: {fault['msg'][0].lower()}{fault['msg'][1:]}."
    known = [name for name, field in model.model_fields.items() if not field.exclude]
    close = difflib.get_close_matches(str(place[-1]), known, n=1)
    advice = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}."
    if isinstance(fault["input"], dict):
        return f"[{where}] is not a table: {advice}"
    return f"{where} is not a setting: {advice}"
