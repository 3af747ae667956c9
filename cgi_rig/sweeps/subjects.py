"""What a sweep measures: a scene under simulated patterns, or the readings of a run."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cgi_drivers import DeviceError
from cgi_drivers.simulated.scenes import SCENES, built_in_name, load_scene
from cgi_rig import limits, plugins
from cgi_rig.errors import InputError
from cgi_rig.patterns import FAMILIES, Patterns, as_patterns, make_patterns
from cgi_rig.patterns.source import Array, Shape
from cgi_rig.solvers import Readings
from cgi_rig.store import open_run
from cgi_rig.sweeps.fingerprints import fingerprint

SWEEP_FAMILIES = (*FAMILIES, "gaussian")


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
    readings = run.valid_readings()
    return Subject(name, fingerprint(run.header.uuid, readings.buckets), run.truth, readings)


def sweep_patterns(
    family: plugins.Part, shape: Shape, count: int, trial_seed: int, given: Mapping[str, Any] = {}
) -> Patterns:
    """One of the bench's families, a lab's own, or the literature's Gaussian matrix."""
    if callable(family):
        own = partial(family, **{name: value for name, value in given.items() if name != "pairs"})
        return make_patterns(own, shape, count, pairs=bool(given.get("pairs")), seed=trial_seed)
    parameters = inspect.signature(make_patterns).parameters.values()
    known = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY} - {"seed"}
    if unknown := sorted(given.keys() - (known := known if family in FAMILIES else set())):
        raise InputError(
            f"The {family} patterns in the plan have no option {unknown[0]!r}: they take "
            f"{', '.join(sorted(known)) or 'none'}."
        )
    if family == "gaussian":
        limits.check_matrix_bytes(8 * count * shape[0] * shape[1])
        matrix = np.random.default_rng(trial_seed).standard_normal((count, *shape))
        return as_patterns(matrix / np.linalg.norm(matrix, axis=0))
    if family == "adaptive":
        raise InputError("A sweep has no feedback: use designed patterns, or runs that adapted.")
    seed = trial_seed if "seed" in FAMILIES[family].takes else None
    return make_patterns(family, shape, count, seed=seed, **given)
