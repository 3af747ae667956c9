"""`cgi-rig calibrate`, `doctor` and `align`."""

import math
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cgi_rig.cli import options
from cgi_rig.cli.output import errors, print_json, progress_bar, results
from cgi_rig.errors import InputError

if TYPE_CHECKING:
    from cgi_rig.bench.align import MeterReading

_BAR = 20


def calibrate(
    rig: options.RigFile = Path("rig.toml"),
    flat_field: Annotated[
        bool, typer.Option("--flat-field", help="The object is out: measure the illumination.")
    ] = False,
    settings: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Measure the projector and the detector, in under a minute. `acquire` then uses the result."""
    from cgi_rig.bench import calibrate as bench
    from cgi_rig.view.calibration_figure import figure_lines, save_calibration_figure

    changed = options.parse_values("--set", settings)
    with progress_bar("Calibrating") as on_progress:
        done = bench.calibrate(
            rig, flat_field=flat_field, settings=changed, on_progress=on_progress
        )
    assert done.path
    save_calibration_figure(figure := done.path.with_suffix(".png"), done.calibration, done.survey)
    for finding in done.findings:
        errors.print(str(finding), style="yellow")
    if as_json:
        print_json(done.calibration.summary())
        return
    for name, value in figure_lines(done.calibration):
        results.print(f"{name:<18}{value}")
    results.print(f"Saved {done.path} and {figure}.")


def doctor(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN.cgirun]", help="Examine a run, not the rig.")
    ] = None,
    rig: Annotated[Path | None, typer.Option(help="The rig file.", show_default="rig.toml")] = None,
    size: options.Size = None,
    settings: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Name what is wrong with a bench, in 20 seconds. Exits with 1 if anything is."""
    from cgi_rig.bench import doctor as bench
    from cgi_rig.store import open_run

    if run and rig:
        raise InputError("The doctor examines a run or a rig: leave out one of the two.")
    if run and run.suffix.lower() == ".toml":
        run, rig = None, run
    subject = open_run(run) if run else rig or Path("rig.toml")
    shape, changed = options.parse_size(size), options.parse_values("--set", settings)
    with progress_bar("Examining") as on_progress:
        found = bench.doctor(subject, shape, settings=changed, on_progress=on_progress)
    if as_json:
        print_json(found.summary())
    else:
        for number, finding in enumerate(found.findings, 1):
            results.print(f"{number}. {finding}")
        if not found.findings:
            results.print("Nothing is wrong that the light shows.")
        if found.gain_db is not None:
            verb = (
                "Keep the gain at" if found.gain_db == found.vitals.gain_db else "The best gain is"
            )
            results.print(f"{verb} {found.gain_db} dB.")
        if found.snr_db is not None:
            height, width = found.shape
            results.print(
                f"Expect an SNR of {found.snr_db:.0f} dB from random patterns of {height}×{width}, "
                "and more from a small object or coarse Walsh pairs."
            )
        if run and found.vitals.noise is None:
            results.print("Imported readings show only clipping, a lost signal, flicker and drift.")
    if found.findings:
        raise typer.Exit(1)


def align(
    rig: options.RigFile = Path("rig.toml"),
    seconds: Annotated[
        float, typer.Option(min=0, help="Stop after this long.", show_default="until Ctrl-C")
    ] = math.inf,
    settings: options.Set = None,
) -> None:
    """Show a test card with a live meter, to aim, focus and set the gain. The screen flashes."""
    from rich.live import Live

    from cgi_rig.bench import align as bench
    from cgi_rig.rig.file import load_rig

    changed = options.parse_values("--set", settings)
    bench_rig = load_rig(rig, calibrated=False, settings=changed).in_real_time()
    errors.print("Aim and focus for the most contrast. Ctrl-C or Escape ends this.")
    best = 0.0
    with (
        suppress(KeyboardInterrupt),
        closing(bench.align(bench_rig)) as meter,
        Live(console=results, auto_refresh=False) as live,
    ):
        for reading in meter:
            best = max(best, reading.contrast)
            line = _meter_line(reading, best, bench_rig.gain_db)
            if results.is_terminal:
                live.update(line, refresh=True)
            else:
                results.print(line)
            if reading.seconds >= seconds:
                break


def _meter_line(reading: MeterReading, best: float, set_gain_db: int | None) -> str:
    bar = "#" * round(_BAR * reading.contrast / (best or 1))
    line = f"level {reading.level:<#6.3g} {reading.unit}  contrast {reading.contrast:<#6.3g}"
    line += f" [{bar:<{_BAR}}]"
    if reading.clipping:
        return f"{line}  CLIPPING: turn the gain down"
    if not reading.has_signal:
        return f"{line}  no light from the projector"
    if reading.headroom_db is not None:
        line += f"  headroom {reading.headroom_db:.1f} dB"
    # The knob may have been turned since the rig file was written, so the advice is relative.
    if reading.gain_db is not None and set_gain_db is not None and reading.gain_db != set_gain_db:
        line += f": turn the gain {'up' if reading.gain_db > set_gain_db else 'down'}"
    return line
