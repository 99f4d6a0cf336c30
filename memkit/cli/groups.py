"""Groups of commands."""

from typing import Any

import typer
from typer.core import TyperGroup


class _ListsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        only_options = args and args[0].startswith("-") and args[0] != "--help"
        return super().parse_args(ctx, ["list", *args] if only_options else args)


def listing_group(name: str, summary: str) -> typer.Typer:
    """A group in which `memkit NAME --user ...` stands for `memkit NAME list --user ...`."""
    return typer.Typer(name=name, help=summary, cls=_ListsByDefault, no_args_is_help=True)
