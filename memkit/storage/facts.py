"""Queries on facts."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, or_, select

from . import scrubbing, users
from .schema import facts
from .users import User


class Pin(IntEnum):
    NONE = 0
    STANDING = 1  # an instruction that the extractor found
    MANUAL = 2


class Source(NamedTuple):
    seq: int
    message_id: str


@dataclass(frozen=True, slots=True)
class FactRow:
    id: str
    # Where it was first said: the session (0 if it was added directly), the message, and its place in that.
    session: int
    seq: int
    part: int
    text: str
    speaker: str | None
    said_at: datetime
    confirmed_at: float  # when it was last said
    sources: tuple[Source, ...] = ()
    pin: int = Pin.NONE
    expires_at: float | None = None
    replaced_by: str | None = None
    forgotten_at: float | None = None
    cues: bytes = b""  # keywords of the questions around it
    generation: int = 0
    vector: bytes = b""
    tokens: bytes = b""

    def visible(self, now: float) -> bool:
        return self.forgotten_at is None and (self.expires_at is None or self.expires_at > now)


_FIELDS = FactRow.__slots__
_OF_USER = facts.c.user_key == bindparam("key")
_IS_FACT = _OF_USER & (facts.c.id == bindparam("fact"))
_SELECT = select(*(facts.c[name] for name in _FIELDS))
_CHANGED = _SELECT.where(_OF_USER, facts.c.version > bindparam("since"))
_INSERT = facts.insert()
_UPDATE = facts.update().where(_IS_FACT)


def _from_row(row: Sequence[Any]) -> FactRow:
    values = dict(zip(_FIELDS, row, strict=True))
    values["said_at"] = datetime.fromisoformat(values["said_at"])
    values["sources"] = tuple(Source(*source) for source in json.loads(values["sources"]))
    return FactRow(**values)


def _to_row(fact: FactRow, user: User) -> dict[str, Any]:
    encoded = {"said_at": fact.said_at.isoformat(), "sources": json.dumps(fact.sources), "pin": int(fact.pin)}
    return {name: getattr(fact, name) for name in _FIELDS} | encoded | {"version": user.version}


def load(connection: Connection, user_key: str, *, since: int = 0) -> list[FactRow]:
    """A user's facts that changed after version `since`, in the order they were stored."""
    rows = connection.execute(_CHANGED, {"key": user_key, "since": since}).all()
    return sorted(map(_from_row, rows), key=lambda fact: (fact.seq, fact.part))


def get(connection: Connection, user_key: str, fact_id: str) -> FactRow | None:
    row = connection.execute(_SELECT.where(_IS_FACT), {"key": user_key, "fact": fact_id}).first()
    return _from_row(row) if row else None


def replaced_by(connection: Connection, user_key: str, fact_id: str) -> list[FactRow]:
    rows = connection.execute(_SELECT.where(_OF_USER, facts.c.replaced_by == fact_id), {"key": user_key})
    return list(map(_from_row, rows))


def with_text(connection: Connection, user_key: str, text: str) -> list[FactRow]:
    return list(map(_from_row, connection.execute(_SELECT.where(_OF_USER, facts.c.text == text), {"key": user_key})))


def save(
    connection: Connection,
    user: User,
    *,
    added: Collection[FactRow] = (),
    changed: Collection[FactRow] = (),
    deleted: Collection[str] = (),
) -> None:
    """Write to a locked user's facts, as one new version."""
    if not (added or changed or deleted):
        return
    user = users.next_version(connection, user, reload=bool(deleted))
    if added:
        connection.execute(_INSERT, [_to_row(fact, user) | {"user_key": user.key} for fact in added])
    if changed:
        connection.execute(_UPDATE, [_to_row(fact, user) | {"key": user.key, "fact": fact.id} for fact in changed])
    if deleted:
        connection.execute(facts.delete().where(_IS_FACT), [{"key": user.key, "fact": id_} for id_ in deleted])
        scrubbing.note_deletion(connection)


def vectors(connection: Connection, user_key: str, generation: int) -> list[tuple[str, bytes]]:
    """The id and vector of each fact that this embedder made and that is not forgotten."""
    query = select(facts.c.id, facts.c.vector).where(facts.c.generation == generation, facts.c.forgotten_at.is_(None))
    return list(connection.execute(query.where(_OF_USER), {"key": user_key}))


def any_stored(connection: Connection) -> bool:
    return connection.scalar(select(facts.c.id).limit(1)) is not None


def owners_of_outdated(connection: Connection, generation: int) -> list[str]:
    return list(connection.scalars(select(facts.c.user_key).where(facts.c.generation != generation).distinct()))


def lapsed(
    connection: Connection, *, now: float, forgotten_by: float, user_key: str | None = None
) -> list[tuple[str, str]]:
    """The user key and id of facts that have expired, or whose forgetting can no longer be undone."""
    query = select(facts.c.user_key, facts.c.id)
    query = query.where(or_(facts.c.expires_at <= now, facts.c.forgotten_at <= forgotten_by))
    return list(connection.execute(query.where(facts.c.user_key == user_key) if user_key else query))
