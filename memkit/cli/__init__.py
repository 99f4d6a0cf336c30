"""The `memkit` command."""

import importlib
import pkgutil
import sys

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


def main() -> None:
    try:
        app(prog_name="memkit")
    except MemkitError as error:
        sys.exit(f"error: {printable(str(error))}")
