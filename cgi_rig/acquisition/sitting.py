"""A run is recorded in one sitting, or in several if it is resumed."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from cgi_drivers import Stream
from cgi_rig.acquisition.calibration import Calibration
from cgi_rig.acquisition.rig import Rig, parse_rig
from cgi_rig.errors import InputError
from cgi_rig.store import Run


@dataclass(frozen=True)
class Course:
    """How a run goes on and ends, beside running out of patterns."""

    continuous: bool = False
    seconds: float | None = None
    until_settled: bool = False


@dataclass(frozen=True)
class Sitting:
    """All that the synchronizer was set up from. The run's times go on from `start_s`."""

    rig: dict[str, Any]
    stream: Stream
    period_s: float
    vsync: bool
    allowance: float
    start_s: float
    screen_origin: tuple[int, int] | None = None

    def as_setting(self) -> Any:
        limited = replace(self.stream, limit=min(self.stream.limit, 1e300))
        return _SITTING.dump_python(replace(self, stream=limited), mode="json")


_SITTING = TypeAdapter(Sitting)


def sittings_of(run: Run) -> list[Sitting]:
    if "sittings" not in run.settings:
        raise InputError(f"{run.path} was imported, so it has no rig and no raw trace.")
    return [_SITTING.validate_python(stored) for stored in run.settings["sittings"]]


def course_of(run: Run) -> Course:
    return Course(**run.settings.get("course", {}))


def rig_of(run: Run, tables: dict[str, Any]) -> Rig:
    stored = run.settings.get("calibration")
    calibration = stored and Calibration.model_validate(stored)
    return parse_rig(tables, str(run.path)).model_copy(update={"calibration": calibration})
