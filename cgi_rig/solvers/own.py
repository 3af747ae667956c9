"""A lab's own function as a solver."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cgi_rig import plugins
from cgi_rig.errors import PartError
from cgi_rig.patterns.linear_operator import operator
from cgi_rig.patterns.source import Array
from cgi_rig.readings import Readings
from cgi_rig.solvers.checks.quality import left_out_fit
from cgi_rig.solvers.model.result import Fit, OnProgress, Result, unwatched


class OwnSolver:
    """`function(operator, buckets, **options)` gives the image, flat or not."""

    def __init__(self, name: str, function: Callable[..., Any], options: dict[str, Any]) -> None:
        plugins.check_arguments("solver", name, function, ("operator", "buckets"), **options)
        self._name, self._function, self._options = name, function, options

    def solve(self, readings: Readings, on_progress: OnProgress = unwatched) -> Result:
        matrix, buckets = operator(readings.patterns), readings.buckets[:, 0].copy()
        with plugins.blamed("solver", self._name):
            given = self._function(matrix, buckets, **self._options)
        try:
            image = np.array(given)
        except ValueError:  # such as all that lsqr returns
            image = np.array(None)
        shape = readings.patterns.image_shape
        if image.shape not in (shape, (shape[0] * shape[1],)) or image.dtype.kind not in "biuf":
            raise plugins.wrong_result("solver", self._name, given, f"a real image of {shape}")
        if not np.isfinite(image).all():
            raise PartError(f"The solver {self._name} gave an image with NaN or infinity in it.")
        image = image.astype(np.float64).reshape(shape)
        on_progress(1.0)
        return Result(image, len(readings), find_fit=partial(self._fit, readings, image))

    def _fit(self, readings: Readings, image: Array) -> Fit:
        try:
            return left_out_fit(readings, image, self.solve)
        except PartError as error:  # it may need a full set
            return Fit(why_unknown=f"With some readings left out, to find the quality: {error}")
