"""`memkit prompt`."""

import textwrap
from typing import Annotated

import typer

from ..common import DEFAULT_DB, Db, Json, User, open_store
from ..output import print_json, print_table, say
from ..transcript import readable

app = typer.Typer()

_WITHHELD_SHOWN = 10


@app.command()
def prompt(
    message: Annotated[str, typer.Argument(help="The user's new message. It is not stored.")],
    user: User,
    session: Annotated[str | None, typer.Option("--session", "-s", help="Default: a new session.")] = None,
    system: Annotated[str | None, typer.Option(help="The system text.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="A retrieved passage. May be repeated.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Show what would be sent for a message, its tokens, and why each fact is in or out."""
    from uuid import uuid4

    with open_store(db) as memory:
        session_id = uuid4().hex if session is None else session
        built = memory.build_prompt(message, user_id=user, session_id=session_id, system=system, context=context or ())
    if as_json:
        decisions = [decision._asdict() for decision in built.decisions]
        return print_json(dict(built) | {"decisions": decisions})
    for sent in built.messages:
        say(sent["role"], bold=True)
        say(textwrap.indent(readable(sent), "  "))
    say()
    blocks, counts = zip(*built.tokens, strict=True)
    print_table(("", *blocks), [("tokens", *counts)], wrap="")
    say("".join(f"\n{note}" for note in built.notes) + "\n" * bool(built.notes))
    withheld = [decision for decision in built.decisions if not decision.injected]
    shown = [decision for decision in built.decisions if decision.injected] + withheld[:_WITHHELD_SHOWN]
    rows = (("injected" if d.injected else "withheld", d.score, f"{d.text} ({d.reason})") for d in shown)
    print_table(("", "score", "fact (why)"), rows, wrap="fact (why)", empty="No facts were considered.")
    if more := withheld[_WITHHELD_SHOWN:]:
        say(f"{len(more):,} more were withheld; --json lists them.")
    return None
