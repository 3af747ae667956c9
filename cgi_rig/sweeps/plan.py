"""The plan file, and the jobs that it stands for."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cgi_drivers.settings import ANY_CASE, Table
from cgi_rig import limits, plugins
from cgi_rig.errors import InputError
from cgi_rig.exchange.arrays import load_dictionary
from cgi_rig.settings_file import read_toml, validated
from cgi_rig.solvers import SOLVERS, make_solver
from cgi_rig.sweeps.jobs import Job, Variant
from cgi_rig.sweeps.subjects import SWEEP_FAMILIES, Subject, recorded, scene, sweep_patterns

Metric = Annotated[
    Literal["psnr", "ssim", "correlation", "nmse", "cnr", "quality", "seconds"], ANY_CASE
]
_ANY_NUMBER = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_Count = Annotated[int, Field(ge=1, le=limits.MAX_READINGS)]
_Decibels = Annotated[float, Field(ge=-100, allow_inf_nan=True)]
_Named = Annotated[
    dict[str, Any],
    BeforeValidator(lambda v: {"name": v} if isinstance(v, str) or callable(v) else v),
]
_BUILT_IN: dict[plugins.Kind, Collection[str]] = {
    "solver": SOLVERS,
    "pattern family": SWEEP_FAMILIES,
}


class Plan(Table):
    """Wherever a list is asked for, one value will do."""

    scenes: Annotated[list[str], _ANY_NUMBER] = Field(default_factory=list)
    runs: Annotated[list[str], _ANY_NUMBER] = Field(default_factory=list)
    size: Annotated[list[int], _ANY_NUMBER, Field(min_length=1, max_length=2)] = Field([64])
    patterns: Annotated[list[_Named], _ANY_NUMBER, Field(min_length=1)] = Field(
        [{"name": "random"}]
    )
    counts: Annotated[list[_Count], _ANY_NUMBER] = Field(default_factory=list)
    noise: Annotated[
        list[Annotated[Literal["gaussian", "multiplicative"], ANY_CASE]],
        _ANY_NUMBER,
        Field(min_length=1),
    ] = Field(["gaussian"])
    snr_db: Annotated[list[_Decibels], _ANY_NUMBER, Field(min_length=1)] = Field([math.inf])
    solvers: Annotated[list[_Named], _ANY_NUMBER, Field(min_length=1)]
    trials: int = Field(1, ge=1)
    seed: int = Field(0, ge=0)
    plots: Annotated[list[Metric], _ANY_NUMBER] = Field(["psnr", "ssim", "quality", "seconds"])

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.scenes and not self.runs:
            raise ValueError('it needs scenes or runs, such as scenes = ["cells"]')
        if self.scenes and not self.counts:
            raise ValueError("scenes need numbers of readings, such as counts = [500, 1000]")
        return self


def plan_jobs(plan: Mapping[str, Any] | str | PathLike[str]) -> tuple[Plan, list[Job]]:
    """A plan, checked as far as it can be without solving. Paths start from the file's folder."""
    if isinstance(plan, Mapping):
        checked, folder = validated(Plan, dict(plan), "the plan"), Path()
    else:
        checked, folder = (
            validated(Plan, read_toml(Path(plan), "plan"), str(plan)),
            Path(plan).parent,
        )
    shape = checked.size[0], checked.size[-1]
    limits.check_image_shape(shape)
    solvers = _told_apart("solver", checked.solvers, folder)
    families = _told_apart("pattern family", checked.patterns, folder)
    for solver in solvers:
        make_solver(solver.part, **solver.options)
    for family in families if checked.scenes else ():
        # A lab's own may not be able to make just one.
        count = min(checked.counts) if family.function else 1
        sweep_patterns(family.part, shape, count, 0, family.options)

    cases: list[tuple[Subject, Variant | None, int]] = []
    for subject in (scene(name, folder, shape) for name in checked.scenes):
        cases += itertools.product([subject], families, checked.counts)
    for subject in (recorded(name, folder) for name in checked.runs):
        cases += itertools.product([subject], [None], checked.counts or [subject.available])
    # Without noise the two kinds are the same case.
    noises = dict.fromkeys(
        (kind if snr_db < math.inf else "none", snr_db)
        for kind, snr_db in itertools.product(checked.noise, checked.snr_db)
    )
    limits.check_jobs(len(cases) * len(noises) * len(solvers) * checked.trials)
    product = itertools.product(cases, noises, solvers, range(checked.trials))
    jobs = (
        Job(subject, family, count, kind, snr_db, solver, trial, checked.seed)
        for (subject, family, count), (kind, snr_db), solver, trial in product
    )
    return checked, list({job.key: job for job in jobs}.values())


def _told_apart(
    kind: plugins.Kind, entries: Iterable[dict[str, Any]], folder: Path
) -> list[Variant]:
    """Functions that share a name, as lambdas and partials do, are numbered from the second on."""
    functions: defaultdict[str, list[object]] = defaultdict(list)
    variants = []
    for variant in (v for entry in entries for v in _variants(kind, entry, folder)):
        if variant.function not in (known := functions[variant.name]):
            known.append(variant.function)
        number = known.index(variant.function) + 1
        variants.append(replace(variant, name=variant.name + f" ({number})" * (number > 1)))
    return variants


def _variants(kind: plugins.Kind, entry: dict[str, Any], folder: Path) -> Iterator[Variant]:
    """One for each combination of the options that are lists."""
    options = {key: value for key, value in entry.items() if key.lower() != "name"}
    part = next((entry[key] for key in entry.keys() - options), None)
    if not (isinstance(part, str) or callable(part)):
        raise InputError(f'A {kind} in the plan has no name: add name = "..." to {entry}.')
    name, built_in, function = plugins.name_of(part), _BUILT_IN[kind], None
    if name in built_in:
        options = {key.lower(): value for key, value in options.items()}
    else:
        plugins.look_in(folder)
        function = plugins.load(kind, part, built_in)
    choices = [value if isinstance(value, list) else [value] for value in options.values()]
    if not all(choices):
        raise InputError(f"An option of {name} in the plan is an empty list: give it a value.")
    limits.check_jobs(math.prod(map(len, choices)))
    for values in itertools.product(*choices):
        written = dict(zip(options, values, strict=True))
        loaded = dict(written)
        if "dictionary" in written and not function:
            loaded["dictionary"] = load_dictionary(folder / str(written["dictionary"]))
        yield Variant(name, loaded, written, function)
