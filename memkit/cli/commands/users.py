"""`memkit users` and `memkit erase`."""

from typing import Annotated

import typer

from ..common import DEFAULT_DB, Db, Json, User, open_store, printable
from ..output import counted, print_json, say

app = typer.Typer()


@app.command()
def users(db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """List the ids of the store's users."""
    with open_store(db) as memory:
        found = memory.users()
    if as_json:
        print_json(found)
    elif found:
        say("\n".join(found))


@app.command()
def erase(
    user: User,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Remove everything about a user, for good."""
    with open_store(db) as memory:
        if not yes:
            question = f"Erase everything about {user!r} from {memory.status().store}? This cannot be undone."
            typer.confirm(printable(question), abort=True, err=True)
        erased = memory.erase(user_id=user)
    if as_json:
        return print_json(erased._asdict())
    facts, sessions, messages = map(counted, erased, ("fact", "session", "message"))
    return say(f"Erased {facts}, {sessions} and {messages}.")
