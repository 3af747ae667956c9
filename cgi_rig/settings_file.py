"""Reading a TOML file that a person typed, with errors that say what to correct."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cgi_rig.errors import InputError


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
        return model.model_validate(tables)
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(model, fault)}" for fault in error.errors())
        raise InputError(f"Correct these settings in {origin}:{faults}") from error


def _explain(model: type[BaseModel], fault: ErrorDetails) -> str:
    where, place, models = "the file", fault["loc"], [model]
    if place:
        where, field = str(place[0]), model.model_fields.get(str(place[0]))
        kinds = get_args(field.annotation) or [field.annotation] if field else []
        if tables := [k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)]:
            where, models = " ".join([f"[{where}]", *map(str, place[1:2])]), tables
    if fault["type"] == "value_error":
        return f"{where}: {str(fault['ctx']['error']).removesuffix('.')}."
    if fault["type"] == "missing":
        return f"{where} is missing."
    if fault["type"] != "extra_forbidden":
        return f"{where} = {fault['input']!r}: {fault['msg'][0].lower()}{fault['msg'][1:]}."
    fields = (item for model in models for item in model.model_fields.items())
    known = list(dict.fromkeys(name for name, field in fields if not field.exclude))
    close = difflib.get_close_matches(str(place[-1]), known, n=1)
    advice = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}."
    if isinstance(fault["input"], dict):
        return f"[{where}] is not a table: {advice}"
    return f"{where} is not a setting: {advice}"
