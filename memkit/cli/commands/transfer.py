"""`memkit export`, `memkit import` and `memkit reindex`."""

import os
import sys
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..common import DEFAULT_DB, Db, Embedder, Json, open_store
from ..output import counted, print_json, progress_bars, say

if TYPE_CHECKING:
    from rich.progress import Progress

    from ...manager import MemoryManager
    from ...transfer.report import Transferred

app = typer.Typer()

_STREAM = Path("-")


@app.command()
def export(
    file: Annotated[
        Path, typer.Argument(dir_okay=False, allow_dash=True, help="Where to write; - is standard output.")
    ] = _STREAM,
    user: Annotated[str | None, typer.Option("--user", "-u", help="Only this user. Default: everyone.")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write the store, or one user's part of it, as JSON Lines."""
    with open_store(db) as memory, progress_bars() as bars:
        destination = sys.stdout.buffer if file == _STREAM else file
        written = memory.export(destination, user_id=user, progress=partial(bars.track, description="Exporting"))
    say(f"Exported {_describe(written)}.", err=True)


@app.command("import")
def import_(
    file: Annotated[
        typer.FileBinaryRead,
        typer.Argument(
            help="An export, OpenAI-style chats or ChatGPT's conversations.json; - is standard input.",
        ),
    ],
    user: Annotated[
        str | None, typer.Option("--user", "-u", help="Only this user, who also owns chats that name none.")
    ] = None,
    embedder: Embedder = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Add an export, or learn from chats. Repeating it adds nothing."""
    with open_store(db, create=True, embedder=embedder) as memory:
        with progress_bars() as bars:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            source = bars.wrap_file(file, size, description="Checking") if size else file
            added = memory.import_(source, user_id=user, progress=partial(bars.track, description="Importing"))
        if as_json:
            print_json(added._asdict())
        else:
            say(f"Imported {_describe(added)}." if any(added) else "Nothing in this file is new to the store.")
        if pending := memory.status().pending:
            with progress_bars() as bars:
                _learn(memory, pending, bars)
            status = memory.status()
            learned = counted(max(pending - status.pending, 0), "message")
            say(f"Learned from {learned}. The store holds {counted(status.facts, 'fact')}.", err=True)


@app.command()
def reindex(embedder: Embedder = None, db: Db = DEFAULT_DB) -> None:
    """Change the store's embedder, or finish a change that was interrupted."""
    with open_store(db, embedder=embedder) as memory:
        with progress_bars() as bars:
            users = memory.reindex(progress=partial(bars.track, description="Embedding"))
        say(f"Embedded the facts of {counted(users, 'user')}. The store's embedder is {memory.status().embedder}.")


def _learn(memory: "MemoryManager", pending: int, bars: "Progress") -> None:
    task, finished = bars.add_task("Learning", total=pending), threading.Event()

    def follow() -> None:
        while not finished.wait(0.5):
            bars.update(task, completed=pending - memory.status().pending)

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        memory.flush()
    finally:
        finished.set()
        follower.join()


def _describe(moved: "Transferred") -> str:
    users, sessions, messages, facts = map(counted, moved, ("user", "session", "message", "fact"))
    return f"{sessions}, {messages} and {facts} of {users}"
