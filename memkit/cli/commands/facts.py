"""`memkit facts`."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..common import DEFAULT_DB, Db, Json, User, open_store, parse_duration
from ..groups import listing_group
from ..output import print_json, print_table, say, when

if TYPE_CHECKING:
    from ...facts.fact import Fact

app = typer.Typer()
facts = listing_group("facts", "List, search and change what is remembered about a user.")
app.add_typer(facts)

FactId = Annotated[str, typer.Argument(help="The fact's id, as `facts list` shows it.")]
ExpiresIn = Annotated[
    timedelta | None, typer.Option(parser=parse_duration, metavar="DURATION", help="Drop it after, say, 12h or 30d.")
]


@facts.command("list")
def list_facts(
    user: User,
    replaced: Annotated[bool, typer.Option("--replaced", help="Include facts that newer ones replaced.")] = False,
    forgotten: Annotated[
        bool, typer.Option("--forgotten", help="Only those forgotten in chat, while they can be restored.")
    ] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """List a user's facts, oldest first."""
    with open_store(db) as memory:
        found = memory.forgotten(user_id=user) if forgotten else memory.facts(user_id=user, include_replaced=replaced)
    if as_json:
        return print_json(found)
    rows = ((fact.id, fact.said_at.date(), _describe(fact)) for fact in found)
    return print_table(("id", "said", "fact"), rows, wrap="fact", empty="No facts.")


@facts.command()
def search(
    query: Annotated[str, typer.Argument(help="A question or some words.")],
    user: User,
    limit: Annotated[int, typer.Option(min=1, help="The most facts to show.")] = 10,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Rank a user's facts against a query, best first."""
    with open_store(db) as memory:
        found = memory.search(query, user_id=user, limit=limit)
    if as_json:
        return print_json(found)
    rows = ((fact.id, fact.score, _describe(fact)) for fact in found)
    return print_table(("id", "score", "fact"), rows, wrap="fact", empty="No facts.")


@facts.command()
def add(
    text: Annotated[str, typer.Argument(help="The fact, as it should reach the prompt.")],
    user: User,
    pin: Annotated[bool, typer.Option("--pin", help="Put it in every prompt.")] = False,
    expires_in: ExpiresIn = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Add a fact word for word. Creates the store if there is none."""
    with open_store(db, create=True) as memory:
        expires_at = memory.settings.now() + expires_in if expires_in else None
        _report("Added", memory.remember(text, user_id=user, pinned=pin, expires_at=expires_at), as_json)


@facts.command()
def edit(
    fact_id: FactId,
    user: User,
    text: Annotated[str | None, typer.Option(help="Its new text.")] = None,
    pin: Annotated[bool | None, typer.Option("--pin/--unpin", help="Whether it is in every prompt.")] = None,
    expires_in: ExpiresIn = None,
    no_expiry: Annotated[bool, typer.Option("--no-expiry", help="Keep it until it is replaced or forgotten.")] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Change a fact's text, pin or expiry."""
    if expires_in and no_expiry:
        raise typer.BadParameter("--expires-in and --no-expiry contradict each other")
    if text is None and pin is None and not expires_in and not no_expiry:
        raise typer.BadParameter("say what to change: --text, --pin, --unpin, --expires-in or --no-expiry")
    with open_store(db) as memory:
        expiry: Any = memory.settings.now() + expires_in if expires_in else None if no_expiry else ...
        _report("Changed", memory.edit(fact_id, user_id=user, text=text, pinned=pin, expires_at=expiry), as_json)


@facts.command()
def forget(fact_id: FactId, user: User, db: Db = DEFAULT_DB) -> None:
    """Delete a fact for good."""
    with open_store(db) as memory:
        memory.forget(fact_id, user_id=user)
    say(f"Forgot {fact_id}.")


@facts.command()
def restore(fact_id: FactId, user: User, db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """Bring back a fact that was replaced, or forgotten in chat in the last day."""
    with open_store(db) as memory:
        _report("Restored", memory.restore(fact_id, user_id=user), as_json)


def _report(verb: str, fact: "Fact", as_json: bool) -> None:
    if as_json:
        print_json(fact)
    else:
        say(f"{verb} {fact.id}: {_describe(fact)}")


def _describe(fact: "Fact") -> str:
    notes = (
        fact.speaker and f"said by {fact.speaker}",
        fact.pinned and "pinned",
        fact.expires_at and f"until {when(fact.expires_at)}",
        fact.replaced_by and f"replaced by {fact.replaced_by}",
    )
    return fact.text + "".join(f" ({note})" for note in notes if note)
