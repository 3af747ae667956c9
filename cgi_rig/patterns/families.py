"""The table of pattern families."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cgi_rig import limits
from cgi_rig.errors import InputError, look_up
from cgi_rig.patterns.adaptive import Adaptive, designed
from cgi_rig.patterns.fourier import Fourier
from cgi_rig.patterns.given import Dithered
from cgi_rig.patterns.raster import Raster
from cgi_rig.patterns.seeded import Random, Speckle
from cgi_rig.patterns.source import Basis, Rows, Shape, Source
from cgi_rig.patterns.stack import Patterns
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
    family: str,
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
    goes through the basis again.
    """
    entry = look_up("pattern family", family, FAMILIES)
    shape = (int(size), int(size)) if isinstance(size, int | np.integer) else (size[0], size[1])
    limits.check_image_shape(shape)
    count = max(1, shape[0] * shape[1] // entry.pixels_a_pattern) if count is None else count
    limits.check_count(count)
    given = {"order": order, "grain_px": grain_px, "seed": seed, "dither": dither or None}
    for option in sorted(given.keys() - entry.takes):
        if given[option] is not None:
            takers = " and ".join(name for name in FAMILIES if option in FAMILIES[name].takes)
            raise InputError(
                f"The {family} family has no {option.removesuffix('_px')}, which is for {takers} "
                "patterns: leave that option out."
            )
    if seed is not None and seed < 0:
        raise InputError(f"The seed is {seed}: use a whole number from 0 up.")

    options = _Options(
        count,
        seed or _Options.seed,
        order or _Options.order,
        _Options.grain_px if grain_px is None else grain_px,
    )
    source, rows = entry.build(shape, options)
    patterns = Patterns(
        Dithered(source) if dither else source,
        np.arange(count, dtype=np.int64) if rows is None else np.resize(rows, count),
        off=-1.0 if pairs else 0.0,
        family=family.strip().lower(),
    )
    patterns.check_size()
    return patterns
