"""What the commands say about a result, and when they refuse to pass it off as an image."""

import math
from typing import TYPE_CHECKING

from cgi_rig.cli.output import results
from cgi_rig.errors import CgiRigError, first_few

if TYPE_CHECKING:
    from cgi_rig.solvers.model.result import Verdict


def report(verdict: Verdict, *, refuse_no_image: bool) -> None:
    if verdict.has_image is False and refuse_no_image:
        raise CgiRigError(
            f"These readings carry no image: those left out of a solve are predicted no better "
            f"than by chance (quality {verdict.quality:.2f}), so nothing was saved. Check that the "
            "patterns, their order and their size are the ones that were shown, and that the "
            "signal is above the noise. `cgi-rig reconstruct --force` saves the picture anyway."
        )
    doubts = {
        True: "",
        False: " That is no better than chance: the picture is not an image of anything.",
        None: " These readings are too few to be sure that the picture is real.",
    }
    known = not math.isnan(verdict.quality)
    figure = f"{verdict.quality:.2f} (1 predicts unseen readings perfectly)" if known else "unknown"
    results.print(f"Quality: {figure}.{doubts[verdict.has_image]}")
    if verdict.noise_std is not None:
        results.print(f"Noise of a bucket: {verdict.noise_std:.2g}.")
    if verdict.r_hat is not None and not math.isnan(verdict.r_hat):
        results.print(f"R-hat over the chains: {verdict.r_hat:.2f} (1 is full agreement).")
    if rows := verdict.set_aside:
        results.print(f"Set aside as dropouts or spikes: {len(rows)} (rows {first_few(rows)}).")
    for note in verdict.notes:
        results.print(note)
