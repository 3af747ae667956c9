"""The table of pattern families."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cgi_rig import limits, plugins
from cgi_rig.arguments import image_shape, number, whole_number
from cgi_rig.errors import InputError, PartError
from cgi_rig.patterns.adaptive import Adaptive, designed
from cgi_rig.patterns.fourier import Fourier
from cgi_rig.patterns.given import Dithered
from cgi_rig.patterns.raster import Raster
from cgi_rig.patterns.seeded import Random, Speckle
from cgi_rig.patterns.source import Basis, Rows, Shape, Source
from cgi_rig.patterns.stack import Patterns, as_patterns
from cgi_rig.patterns.walsh import Walsh


@dataclass(frozen=True)
class _Options:
    count: int
    seed: int = 0
    order: str = "zigzag"
    grain_px: float = 2.0


@dataclass(frozen=True)
class _Family:
    """`build` gives the source and, for a family that can run out, the order of its patterns."""

    build: Callable[[Shape, _Options], tuple[Source, Rows | None]]
    takes: tuple[str, ...] = ()
    pixels_a_pattern: int = 1
    """What sets the count if none is given."""


FAMILIES = {
    "random": _Family(lambda shape, o: (Random(shape, o.seed), None), ("seed",)),
    "speckle": _Family(
        lambda shape, o: (Speckle(shape, o.seed, o.grain_px), None), ("seed", "grain_px", "dither")
    ),
    "walsh": _Family(lambda shape, o: (Walsh(shape), Walsh(shape).order(o.order)), ("order",)),
    "fourier": _Family(lambda shape, _: (Fourier(shape), Fourier(shape).order()), ("dither",)),
    "raster": _Family(lambda shape, _: (Raster(shape), np.arange(shape[0] * shape[1]))),
    "adaptive": _Family(lambda shape, o: (Adaptive(shape, o.count), None), (), 8),
    "designed": _Family(lambda shape, o: (designed(shape, o.count), None), (), 8),
}

BASES: dict[str, Callable[[Shape], Basis]] = {"walsh": Walsh, "fourier": Fourier, "raster": Raster}


def make_patterns(
    family: plugins.Part,
    size: int | Shape = 64,
    count: int | None = None,
    *,
    pairs: bool = False,
    order: str | None = None,
    grain_px: float | None = None,
    dither: bool = False,
    seed: int | None = None,
) -> Patterns:
    """The first `count` patterns of a family; by default as many as the image has pixels.

    Adaptive and designed patterns default to an eighth of that. A count beyond the size of a basis
    goes through the basis again. A family of your own is a function `f(shape, count, seed)`, or
    its `module:name`.
    """
    name = plugins.name_of(family)
    own = None if name in FAMILIES else plugins.load("pattern family", family, FAMILIES)
    takes = ("seed",) if own else FAMILIES[name].takes
    pixels_a_pattern = 1 if own else FAMILIES[name].pixels_a_pattern
    shape = image_shape(size)
    count = max(1, shape[0] * shape[1] // pixels_a_pattern) if count is None else count
    limits.check_count(count := whole_number("count", count))
    given = {"order": order, "grain_px": grain_px, "seed": seed, "dither": dither or None}
    for option in sorted(given.keys() - set(takes)):
        if given[option] is not None:
            takers = " and ".join(key for key, entry in FAMILIES.items() if option in entry.takes)
            raise InputError(
                f"The {name} family has no {option.removesuffix('_px')}, which is for {takers} "
                "patterns: leave that option out."
            )

    options = _Options(
        count,
        _Options.seed if seed is None else whole_number("The seed", seed, 0),
        order or _Options.order,
        _Options.grain_px if grain_px is None else number("grain_px", grain_px),
    )
    if own:
        patterns = _own_patterns(name, own, shape, options)
    else:
        source, rows = FAMILIES[name].build(shape, options)
        rows = np.arange(count, dtype=np.int64) if rows is None else np.resize(rows, count)
        patterns = Patterns(Dithered(source) if dither else source, rows)
        patterns.check_size()
    return replace(patterns.in_pairs() if pairs else patterns, family=name)


def _own_patterns(
    name: str, function: Callable[..., object], shape: Shape, options: _Options
) -> Patterns:
    wanted = options.count, *shape
    limits.check_pattern_bytes(math.prod(wanted))
    plugins.check_arguments("pattern family", name, function, ("shape", "count", "seed"))
    with plugins.blamed("pattern family", name):
        values = np.asarray(function(shape, options.count, options.seed))
    if values.shape != wanted:
        raise plugins.wrong_result("pattern family", name, values, f"an array of shape {wanted}")
    try:
        return as_patterns(values)
    except InputError as error:
        raise PartError(f"The pattern family {name} cannot be used. {error}") from error
