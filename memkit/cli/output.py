"""What commands print. Results go to standard output; progress goes to standard error."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import typer

from .common import printable

if TYPE_CHECKING:
    from rich.progress import Progress


def say(text: str = "", **style: Any) -> None:
    typer.secho(printable(text), **style)


def print_json(value: object) -> None:
    """As ASCII, in which no character can drive the terminal."""
    typer.echo(json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json")))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, wrap: str, empty: str = "") -> None:
    """Only the `wrap` column is folded to fit, so that ids can be copied. Numbers are aligned right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if not (rows := list(rows)):
        return say(empty)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name, first in zip(columns, rows[0], strict=True):
        numeric = isinstance(first, int | float)
        table.add_column(name, justify="right" if numeric else "left", no_wrap=name != wrap, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    console = Console()
    # In a pipe, each row stays on one line for grep.
    (console if console.is_terminal else Console(width=100_000)).print(table)
    return None


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """Drawn only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as bars:
        yield bars


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return when(value)
    return f"{value:.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
