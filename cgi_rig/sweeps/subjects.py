"""What a sweep measures: a scene under simulated patterns, or the readings of a run."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from joblib import hash as fingerprint
from PIL import Image

from cgi_drivers import DeviceError
from cgi_drivers.simulated.scenes import SCENES, built_in_name, load_scene
from cgi_rig import limits
from cgi_rig.errors import InputError, look_up
from cgi_rig.patterns import FAMILIES, Patterns, as_patterns, make_patterns
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.reconstruction import valid_readings
from cgi_rig.solvers import Readings
from cgi_rig.store import open_run


@dataclass(frozen=True, eq=False)
class Subject:
    """It holds the data itself, since a cluster's workers need not see the user's files."""

    name: str
    fingerprint: str
    truth: Array | None
    readings: Readings | None = None

    @property
    def available(self) -> int:
        return len(self.readings) if self.readings else 0


def scene(name: str, folder: Path, shape: Shape) -> Subject:
    try:
        picture = load_scene(name if built_in_name(name) else str(folder / name))
    except DeviceError as error:
        raise InputError(
            f"The plan's scene {name!r} is neither built in ({', '.join(SCENES)}) nor a picture "
            f"that can be read ({error.__cause__}): correct `scenes`."
        ) from error
    truth = stretched(picture, shape)
    if not np.isfinite(truth).all():
        raise InputError(f"The scene {name} is blank or holds NaN: use another picture.")
    return Subject(name, fingerprint(truth), truth)


def stretched(picture: Image.Image, shape: Shape) -> Array:
    """In grey, averaged down to a shape, and from 0 to 1."""
    values = np.asarray(picture.convert("F").resize(shape[::-1], Image.Resampling.BOX), float)
    return np.asarray((values - values.min()) / (np.ptp(values) or np.nan))


def recorded(name: str, folder: Path) -> Subject:
    run = open_run(folder / name)
    if not run.valid.any():
        raise InputError(f"{name} has no valid readings: take it out of the plan.")
    readings = valid_readings(run)
    return Subject(name, fingerprint((run.settings, readings.buckets)), run.truth, readings)


def sweep_patterns(
    family: str, shape: Shape, count: int, trial_seed: int, **given: Any
) -> Patterns:
    """One of the bench's families, or the literature's Gaussian matrix with unit columns."""
    takes = look_up("pattern family", family, {**FAMILIES, "gaussian": None})
    parameters = inspect.signature(make_patterns).parameters.values()
    known = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY} - {"seed"} if takes else set()
    if unknown := sorted(given.keys() - known):
        raise InputError(
            f"The {family} patterns in the plan have no option {unknown[0]!r}: they take "
            f"{', '.join(sorted(known)) or 'none'}."
        )
    if takes is None:
        limits.check_matrix_bytes(8 * count * shape[0] * shape[1])
        matrix = np.random.default_rng(trial_seed).standard_normal((count, *shape))
        return as_patterns(matrix / np.linalg.norm(matrix, axis=0))
    if family == "adaptive":
        raise InputError("A sweep has no feedback: use designed patterns, or runs that adapted.")
    seed = trial_seed if "seed" in takes.takes else None
    try:
        return make_patterns(family, shape, count, seed=seed, **given)
    except TypeError as error:
        raise InputError(f"The options {given} of {family} are not of the right kind.") from error
