"""Options and helpers that commands share."""

import re
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import NotFound

if TYPE_CHECKING:
    from ..manager import MemoryManager

DEFAULT_DB = "memkit.db"

Db = Annotated[str, typer.Option("--db", envvar="MEMKIT_DB", help="The store: a path or a SQLAlchemy URL.")]
User = Annotated[str, typer.Option("--user", "-u", help="The user's id.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Embedder = Annotated[
    str | None,
    typer.Option(envvar="MEMKIT_EMBEDDER", help='"default", "multilingual", or a sentence-transformers model.'),
]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def open_store(db: str, *, create: bool = False, **settings: Any) -> "MemoryManager":
    """Unless `create`, a missing file is an error: a mistyped path must not look like an empty store."""
    from ..manager import MemoryManager

    if not create and "://" not in db and not Path(db).expanduser().exists():
        raise NotFound(f"there is no store at {db}; name one with --db or MEMKIT_DB")
    return MemoryManager(db, **settings)


def parse_duration(text: str) -> timedelta:
    from pydantic import TypeAdapter, ValidationError

    from ..settings import Duration

    try:
        return TypeAdapter[timedelta](Duration).validate_python(text)
    except ValidationError:
        raise typer.BadParameter("give a positive duration, such as 90s, 5m, 1h30m or 7d") from None


def printable(text: str) -> str:
    """Stored text with its control characters spelled out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
