"""The `cgi-rig` command. Commands import what they need as they run, so `--help` is instant."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import typer

from cgi_rig.cli import acquire, bench, demo, files, init, reconstruct, sweep, train
from cgi_rig.cli.output import allow_any_character, errors, logged_warnings

app = typer.Typer(
    help="Run a single-pixel imaging bench, and reconstruct its images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "init": init.init,
    "align": bench.align,
    "doctor": bench.doctor,
    "calibrate": bench.calibrate,
    "acquire": acquire.acquire,
    "resume": acquire.resume,
    "watch": acquire.watch,
    "reconstruct": reconstruct.reconstruct,
    "import": files.import_,
    "export": files.export,
    "rederive": files.rederive,
    "info": files.info,
    "sweep": sweep.sweep,
    "train": train.train,
}


def _without_traceback(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from cgi_drivers import DeviceError
        from cgi_rig.errors import CgiRigError

        try:
            with logged_warnings():
                return command(**arguments)
        except (CgiRigError, DeviceError) as error:
            message = "\n".join([str(error), *getattr(error, "__notes__", [])])
        except OSError as error:
            message = f"{error}. Check the path, its permissions and the room on its disk."
        except MemoryError:
            message = "This computer ran out of memory: use fewer or smaller patterns."
        errors.print(f"Error: {message}", style="red")
        raise typer.Exit(1)

    return run


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("cgi-rig"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for _name, _command in COMMANDS.items():
    app.command(_name)(_without_traceback(_command))


def main() -> None:
    allow_any_character()
    app(prog_name="cgi-rig")
