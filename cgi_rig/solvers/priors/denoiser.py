"""The shipped denoising network, run by ONNX Runtime. docs/model.md describes it."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from cgi_rig.patterns.source import Array, Shape

SHIPPED_PATH = Path(__file__).with_name("denoiser.onnx")
_MULTIPLE = 8


@cache
def _network() -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(
        os.environ.get("OMP_NUM_THREADS", "0").partition(",")[0] or 0
    )
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the linear step is next
    return onnxruntime.InferenceSession(
        SHIPPED_PATH.read_bytes(), options, ["CPUExecutionProvider"]
    )


class Denoiser:
    """Each call sees the image flipped another way, so that an average of calls is an ensemble."""

    def __init__(self, shape: Shape) -> None:
        self._shape, self._calls = shape, 0
        self._down, self._across = np.ix_(
            *(np.pad(np.arange(n), (0, -n % _MULTIPLE), "symmetric") for n in shape)
        )

    def denoise(self, images: Array, noise_std: float) -> Array:
        """Flat images, one a row, with white noise taken out."""
        turn = 3 * self._calls % 8
        self._calls += 1
        flips = tuple(axis for axis in (1, 2) if turn & axis)
        axes = (0, 2, 1) if turn & 4 else (0, 1, 2)

        # The network ignores offset and scale, but float32 does not.
        mean = images.mean()
        batch = ((images - mean) / noise_std).reshape(-1, *self._shape)[:, self._down, self._across]
        batch = np.ascontiguousarray(np.flip(batch, flips).transpose(axes)[:, None], np.float32)
        noise = np.ones((len(batch), 1, 1, 1), dtype=np.float32)
        (batch,) = _network().run(None, {"image": batch, "noise": noise})
        batch = np.flip(batch[:, 0].transpose(axes), flips)[:, : self._shape[0], : self._shape[1]]
        return np.asarray(batch.reshape(images.shape).astype(np.float64) * noise_std + mean)
