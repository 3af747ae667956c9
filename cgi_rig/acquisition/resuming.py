"""What a run that was cut short still lacks, and whether a bench may supply it."""

from dataclasses import asdict, replace

import numpy as np

from cgi_rig.acquisition.segment import rig_of, segments_of
from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.rig.devices import Devices
from cgi_rig.rig.file import Rig, parse_rig
from cgi_rig.store import Run, raw, stacks

_CHECKED = 8


def planned_patterns(run: Run) -> Patterns:
    """The stack that the run was started with. Adaptive patterns are ready as far as stored."""
    held, order = run.settings["patterns"], run.order
    if not held["recipe"]:
        rows = np.unique(order)
        source = stacks.Renumbered(run.stored_patterns(rows), rows)
        return Patterns(source, order, held["off"], held["on"], held["family"])
    drawn, stored = stacks.follow_recipe(held), np.unique(run.pattern_ids)
    planned = Patterns(drawn, order, held["off"], held["on"], held["family"])
    if isinstance(drawn, Adaptive):
        designed = stored[stored >= drawn.ready]
        drawn.add(run.stored_patterns(designed).render(np.arange(len(designed))))
    elif len(run) and not np.allclose(
        replace(planned, rows=run.pattern_ids[:_CHECKED]), run.patterns[:_CHECKED], atol=1e-6
    ):
        raise InputError(
            f"This computer draws other {held['family']} patterns than {run.path} holds: use the "
            f"versions of cgi-rig ({run.settings['version']}) and NumPy that began it."
        )
    return planned


def shown_and_missing(run: Run) -> tuple[int, list[int]]:
    """How far into its patterns the run had come, and those before that with no valid reading."""
    order = run.order
    by_row = np.argsort(order, kind="stable")
    # A pattern that the run has several times counts as done from the first on.
    turn = np.empty_like(order)
    turn[by_row] = np.arange(len(order)) - np.searchsorted(order[by_row], order[by_row])
    valid = np.sort(run.pattern_ids[run.valid])
    done = turn < np.searchsorted(valid, order, "right") - np.searchsorted(valid, order)
    tried = done | ((turn == 0) & np.isin(order, run.pattern_ids))
    shown = int(np.flatnonzero(tried)[-1]) + 1 if tried.any() else 0
    return shown, np.flatnonzero(~done[:shown]).tolist()


def rig_to_resume(run: Run, given: Rig | None) -> Rig:
    """The run's own. Of another, only what cannot move the patterns on the object is taken."""
    segments = segments_of(run)
    own = rig_of(run, segments[-1].rig if segments else run.settings["rig"])
    if given is None:
        return own
    tables = given.model_dump(mode="json")
    screen = {key: tables["projector"][key] for key in ("kind", "screen")}
    tables |= {"projector": own.projector.model_dump() | screen, "sync": own.sync.model_dump()}
    return parse_rig(tables).model_copy(update={"calibration": own.calibration})


def check_same_bench(run: Run, devices: Devices) -> None:
    then, now = run.settings["trace"], raw.describe_trace(asdict(devices.detector.stream))
    for name in ("channels", "rate_hz", "limit", "unit"):
        if then[name] != now[name]:
            raise InputError(
                f"{run.path} was recorded with {name} = {then[name]}, but the detector now gives "
                f"{now[name]}: set it as it was, or start a new run."
            )
    if run.truth is not None and (
        devices.truth is None or not np.allclose(run.truth, devices.truth)
    ):
        raise InputError(f"The scene is not the one that {run.path} began with: put that back.")
