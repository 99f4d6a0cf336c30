"""`memkit sweep`."""

import json
import signal
import time
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from ..common import DEFAULT_DB, Db, Json, open_store, parse_duration
from ..output import counted, say

if TYPE_CHECKING:
    from ...upkeep import SweepReport

app = typer.Typer()


@app.command()
def sweep(
    every: Annotated[
        timedelta | None,
        typer.Option(parser=parse_duration, metavar="DURATION", help="Keep sweeping, say every 5m, until stopped."),
    ] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Learn from pending messages, then delete expired sessions."""

    def report(swept: "SweepReport") -> None:
        time_of_sweep = f"{datetime.now():%Y-%m-%d %H:%M:%S} " if every else ""
        say(json.dumps(swept._asdict()) if as_json else time_of_sweep + describe_sweep(swept))

    if every is None:
        with open_store(db) as memory:
            return report(memory.sweep())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_store(db) as memory:
        memory.start_sweeper(every, on_sweep=report)
        while True:
            time.sleep(1)  # short, because another thread may be the one that receives the signal
    return None


def describe_sweep(swept: "SweepReport") -> str:
    deleted = f"{counted(swept.sessions, 'session')}, {counted(swept.messages, 'message')}"
    held = f" Kept {counted(swept.held, 'expired session')} with messages still to learn from." if swept.held else ""
    return f"Deleted {deleted} and {counted(swept.facts, 'lapsed fact')}.{held}"
