"""Making a run from readings that were taken without cgi-rig."""

import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cgi_rig.arguments import whole_number
from cgi_rig.errors import InputError, first_few
from cgi_rig.exchange.pairs import from_pairs
from cgi_rig.patterns import Patterns, as_patterns
from cgi_rig.patterns.source import Array
from cgi_rig.patterns.stack import real_array
from cgi_rig.solvers import Readings
from cgi_rig.solvers.checks.alignment import best_shift
from cgi_rig.solvers.model.linear import measure_eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.model.screening import Screening
from cgi_rig.store import Run, open_run
from cgi_rig.store.header import checked_notes
from cgi_rig.store.records import StoredBlock
from cgi_rig.store.writer import claimed, drafted, new_header, refuse_existing

_log = logging.getLogger(__name__)

MAX_SHIFT = 8
_FEWEST_TO_JUDGE = 64
_ENOUGH_TO_JUDGE = 4096
_STEADIER = 1.5


def import_run(
    path: str | PathLike[str],
    patterns: ArrayLike | Patterns,
    readings: ArrayLike,
    *,
    pairs: bool = False,
    shift: int | None = None,
    origin: str = "arrays",
    notes: Mapping[str, object] | None = None,
) -> Run:
    """Store readings as a new run. With `pairs`, each pattern's is followed by its inverse's.

    `shift` is by how many places the readings run late. By default it is found from them.
    """
    refuse_existing(path := Path(path))
    kept = {"imported_from": str(origin), "notes": checked_notes(notes), "finished": True}
    stack, values = as_patterns(patterns), real_array("readings", readings).astype(np.float64)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError("The readings must be one row of numbers, with no NaN or infinity.")
    if pairs and abs(len(values) - len(stack)) <= MAX_SHIFT and _holds_inverses(stack):
        stack = stack.select(slice(None, None, 2))
    stack = stack.in_pairs() if pairs else stack
    shift = _found_shift(stack, values, pairs) if shift is None else whole_number("shift", shift)
    stack, block = _aligned(stack, values, pairs, shift)
    header = new_header(stack, shift=shift, **kept)
    with claimed(path, new=True), drafted(path, stack, header, {"imported": values}) as writer:
        writer.append([block])
    _report_dropouts(Readings(stack, block.buckets[:, None]), block.valid)
    return open_run(path)


def _holds_inverses(stack: Patterns) -> bool:
    first = stack[: min(len(stack) // 2 * 2, 16)]
    return len(first) > 1 and np.allclose(first[::2] + first[1::2], stack.off + stack.on, atol=0.01)


def _found_shift(stack: Patterns, values: Array, pairs: bool) -> int:
    needed, shift = len(stack) * (1 + pairs), 0
    if len(stack) >= _FEWEST_TO_JUDGE and abs(len(values) - needed) <= MAX_SHIFT:
        first, candidates = stack.select(slice(_ENOUGH_TO_JUDGE)), {}
        for trial in _possible_shifts(values, pairs):
            patterns, block = _aligned(first, values, pairs, trial)
            candidates[trial] = Readings(patterns, block.buckets[:, None])
        shift = best_shift(candidates)
    if shift:
        _log.warning(
            "The readings ran %d %s %s, and were moved into line; --shift 0 leaves them alone.",
            *(
                abs(shift),
                "place" if abs(shift) == 1 else "places",
                "late" if shift > 0 else "early",
            ),
        )
    # Readings that are too many or too few must be explained by the shift.
    if len(values) not in (needed, needed + shift) and not (
        shift and abs(len(values) - needed) <= 1
    ):
        doubled = " Add --pairs if each was followed by its inverse." * (len(values) == 2 * needed)
        raise InputError(
            f"{len(stack)} patterns{' in pairs' * pairs} need {needed} readings, but there are "
            f"{len(values)}: check that the two belong together, or give --shift 0 if the first "
            f"reading is the first pattern's.{doubled}"
        )
    return shift


def _possible_shifts(values: Array, pairs: bool) -> range:
    """A pair adds up to white only if it is not split, which leaves the odd or the even ones."""
    if pairs:
        even, odd = (np.abs(np.diff((values[1:] + values[:-1])[k::2])) for k in (0, 1))
        even, odd = (np.mean(np.minimum(v, np.quantile(v, 0.97))) for v in (even, odd))
        if max(even, odd) > _STEADIER * min(even, odd):
            return range(-MAX_SHIFT + int(odd < even), MAX_SHIFT + 1, 2)
    return range(-MAX_SHIFT, MAX_SHIFT + 1)


def _aligned(
    stack: Patterns, values: Array, pairs: bool, shift: int
) -> tuple[Patterns, StoredBlock]:
    """The patterns that have their readings, and those."""
    places = shift + np.arange(len(stack) * (1 + pairs)).reshape(len(stack), -1)
    present = ((places >= 0) & (places < len(values))).all(axis=1)
    if not (count := int(present.sum())):
        raise InputError(
            f"With a shift of {shift}, no pattern has its reading: give a smaller one."
        )
    own, unknown = values[places[present]], np.full(count, np.nan)
    block = StoredBlock(np.arange(count), own[:, 0], unknown, unknown, (None,) * count)
    return stack.select(present), from_pairs(block, own) if pairs else block


def _report_dropouts(readings: Readings, valid: Array) -> None:
    if valid.sum() < _FEWEST_TO_JUDGE or (problem := Problem(readings.select(valid))).blank:
        return
    rows = np.flatnonzero(valid)[
        ~Screening(problem, measure_eigenvalues(problem), None).kept
    ].tolist()
    if rows:
        _log.warning(
            "Dropouts or spikes, by their looks: %d (rows %s, from 0). They are stored, and the "
            "Bayesian solvers set them aside.",
            len(rows),
            first_few(rows),
        )
