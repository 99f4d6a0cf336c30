"""`memkit sessions`."""

from typing import Annotated

import typer

from ...errors import NotFound
from ..common import DEFAULT_DB, Db, Json, User, open_store
from ..groups import listing_group
from ..output import print_json, print_table, say
from ..transcript import readable

app = typer.Typer()
sessions = listing_group("sessions", "List, show and delete a user's live sessions.")
app.add_typer(sessions)

SessionId = Annotated[str, typer.Argument(help="The session's id.")]
_MISSING = "this user has no live session with that id"


@sessions.command("list")
def list_sessions(user: User, db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """List a user's live sessions, most recently written first."""
    with open_store(db) as memory:
        found = memory.sessions(user_id=user)
    if as_json:
        return print_json(found)
    rows = ((s.session_id, s.messages, s.updated_at, s.expires_at or "never") for s in found)
    return print_table(("session", "messages", "written", "expires"), rows, wrap="session", empty="No live sessions.")


@sessions.command()
def show(
    session_id: SessionId,
    user: User,
    last: Annotated[int | None, typer.Option(min=1, help="Only this many of the newest messages.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Print a session's transcript."""
    with open_store(db) as memory:
        if session_id not in {session.session_id for session in memory.sessions(user_id=user)}:
            raise NotFound(_MISSING)
        stored = memory.transcript(user_id=user, session_id=session_id, last=last)
    if as_json:
        return print_json([dict(item) | {"said_at": item.said_at.isoformat()} for item in stored])
    rows = ((item.said_at, item.message["role"], readable(item.message)) for item in stored)
    return print_table(("said", "role", "message"), rows, wrap="message", empty="No messages.")


@sessions.command()
def delete(session_id: SessionId, user: User, db: Db = DEFAULT_DB) -> None:
    """End a session now, as expiry would. The facts learned from it stay."""
    with open_store(db) as memory:
        if not memory.delete_session(user_id=user, session_id=session_id):
            raise NotFound(_MISSING)
    say(f"Deleted session {session_id}.")
