"""What a run that was cut short still lacks, and whether a bench may supply it."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cgi_drivers.settings import ScreenSettings
from cgi_rig.errors import InputError
from cgi_rig.patterns import Patterns
from cgi_rig.patterns.adaptive import Adaptive
from cgi_rig.rig.calibration import Calibration
from cgi_rig.rig.devices import Devices
from cgi_rig.rig.file import Rig, rig_as_stored
from cgi_rig.settings_file import validated
from cgi_rig.store import Run, stacks

_log = logging.getLogger(__name__)
_CHECKED = 8
_ADDRESSES = {"projector.screen", "detector.channel", "detector.resource"}


def planned_patterns(run: Run) -> Patterns:
    """The stack that the run was started with. Adaptive patterns are ready as far as stored."""
    described, order = run.header.patterns, run.order
    if not described.recipe:
        stored = run.stored_patterns(numbers := np.unique(order))
        return described.stack(stacks.Renumbered(stored.source, numbers, stored.rows), order)
    drawn = stacks.follow_recipe(described)
    if isinstance(drawn, Adaptive):
        designed = run.stored_patterns(np.unique(run.pattern_ids[run.pattern_ids >= drawn.ready]))
        drawn.add(designed.source.render(designed.rows))
    elif len(run):
        first = run.pattern_ids[:_CHECKED]
        if not np.allclose(described.stack(drawn, first), run.stored_patterns(first), atol=1e-6):
            raise InputError(
                f"This computer draws other {described.family} patterns than {run.path} holds: use "
                f"the versions of cgi-rig ({run.header.version}) and NumPy that began it."
            )
    return described.stack(drawn, order)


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


def stored_rig(run: Run, segment: int = -1) -> Rig:
    """As a segment had it. Never open it unless all its devices are built in."""
    header = run.header
    if header.imported_from or not header.rig:
        raise InputError(f"{run.path} was imported, so it has no rig and no raw trace.")
    tables = header.segments[segment].rig if header.segments else header.rig
    calibration = header.calibration and validated(Calibration, header.calibration, str(run.path))
    return replace(rig_as_stored(tables, str(run.path)), calibration=calibration or None)


def rig_to_resume(run: Run, given: Rig | None) -> Rig:
    """The run's own. Of another, only what cannot move the patterns on the object is taken."""
    stored = stored_rig(run)
    if given is None:
        if kinds := stored.own_kinds:
            raise InputError(
                f"{run.path} was recorded with {' and '.join(kinds)}, and a run file never chooses "
                "code to run: name your rig again, with --rig or as resume(path, rig)."
            )
        return stored
    projector = given.projector
    if isinstance(projector, ScreenSettings) and isinstance(stored.projector, ScreenSettings):
        placement = ScreenSettings.model_fields.keys() - {"kind"}
    else:
        placement = {"plane_order"}
    projector = projector.model_copy(update={k: getattr(stored.projector, k) for k in placement})
    resumed = replace(given, projector=projector, sync=stored.sync, calibration=stored.calibration)
    rig_as_stored(resumed.tables(), "the rig")  # the parts must still fit together
    then = stored.calibrated_settings()
    changed = {k: now for k, now in resumed.calibrated_settings().items() if now != then.get(k)}
    for name, now in changed.items():
        if stored.calibration and name not in _ADDRESSES:
            raise InputError(
                f"{run.path} was calibrated with {name} = {then.get(name)}, but the rig now has "
                f"{now}: set it as it was, or calibrate again and start a new run."
            )
        if name not in _ADDRESSES:
            _log.warning(
                "The run had %s = %s, and goes on with %s. That must not move the patterns.",
                *(name, then.get(name), now),
            )
    return resumed


def check_settings_taken(names: Iterable[str], given: Rig, resumed: Rig) -> None:
    """Refuse a setting that was asked for, but that a resumed run keeps as it began."""
    asked, taken = given.tables(), resumed.tables()
    for name in names:
        table, _, key = (part.strip() for part in name.lower().partition("."))
        if asked[table].get(key) != taken[table].get(key):
            raise InputError(f"A run keeps the {name} that it began with: leave that --set out.")


def check_same_bench(run: Run, devices: Devices) -> None:
    for name in ("channels", "rate_hz", "limit", "step", "unit"):
        then, now = (getattr(s, name, None) for s in (run.header.trace, devices.detector.stream))
        if then != now:
            raise InputError(
                f"{run.path} was recorded with {name} = {then}, but the detector now gives {now}: "
                "set it as it was, or start a new run."
            )
    if run.truth is not None and (
        devices.truth is None or not np.allclose(run.truth, devices.truth)
    ):
        raise InputError(f"The scene is not the one that {run.path} began with: put that back.")
