"""The `memkit` command."""

import importlib
import io
import pkgutil
import sys
from typing import Annotated

import typer

from ..errors import MemkitError
from . import commands
from .common import printable

# Tracebacks must not show local variables, which hold users' text.
app = typer.Typer(
    help="Session and long-term memory for LLM applications.", no_args_is_help=True, pretty_exceptions_enable=False
)
for _module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{_module.name}").app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"memkit {version('memkit-llm')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users write in more scripts than some terminals have
    try:
        app(prog_name="memkit")
    except MemkitError as error:
        sys.exit(f"error: {printable(str(error))}")
