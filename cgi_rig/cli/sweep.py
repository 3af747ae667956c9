"""`cgi-rig sweep`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from cgi_rig.cli.output import counter, errors, results


def sweep(
    plan: Annotated[Path, typer.Argument(metavar="PLAN.toml", help="What to compare.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the table and plots.", show_default="PLAN-results"),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Processes on this computer.", show_default="one a core")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the Dask cluster at this address.")
    ] = None,
) -> None:
    """Compare solvers over scenes, counts and noise. Run it again to carry on."""
    from cgi_rig.sweeps import runner

    out = out or plan.parent / f"{plan.stem}-results"
    try:
        with counter("Jobs") as on_progress:
            done = runner.sweep(
                plan, out, workers=workers, scheduler=scheduler, on_progress=on_progress
            )
    except KeyboardInterrupt:
        errors.print(f"Stopped. {out} keeps the finished jobs, and the same command carries on.")
        raise typer.Exit(130) from None
    earlier = f" ({done.reused} from earlier)" if done.reused else ""
    results.print(
        f"Saved {len(done.rows)} rows{earlier} in {done.table}, and {len(done.plots)} plots."
    )
    failures = Counter(row["error"] for row in done.rows if "error" in row)
    for why, number in failures.most_common(5):
        results.print(f"  {number} failed: {why}")
    if failures.total() == len(done.rows):
        raise typer.Exit(1)
