"""A run is recorded in one segment, or in several if it is resumed."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from cgi_drivers import Stream
from cgi_rig.errors import InputError
from cgi_rig.rig.calibration import Calibration
from cgi_rig.rig.file import Rig, parse_rig
from cgi_rig.store import Run


@dataclass(frozen=True)
class StopRule:
    """How a run goes on and ends, beside running out of patterns."""

    continuous: bool = False
    seconds: float | None = None
    until_settled: bool = False


@dataclass(frozen=True)
class Segment:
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
        return _SEGMENT.dump_python(replace(self, stream=limited), mode="json")


_SEGMENT = TypeAdapter(Segment)


def segments_of(run: Run) -> list[Segment]:
    if "sittings" not in run.settings:
        raise InputError(f"{run.path} was imported, so it has no rig and no raw trace.")
    return [_SEGMENT.validate_python(stored) for stored in run.settings["sittings"]]


def stop_rule_of(run: Run) -> StopRule:
    return StopRule(**run.settings.get("course", {}))


def rig_of(run: Run, tables: dict[str, Any]) -> Rig:
    stored = run.settings.get("calibration")
    calibration = stored and Calibration.model_validate(stored)
    return parse_rig(tables, str(run.path)).model_copy(update={"calibration": calibration})
