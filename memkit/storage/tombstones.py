"""Marks that keep something forgotten from returning out of older messages, as a fact or in a summary."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, exists, select

from ..text.keywords import keywords, pack, unpack
from . import scrubbing, sessions, users
from .schema import messages, tombstones


class Tombstone(NamedTuple):
    fact_id: str | None  # None where the user named a topic
    through: int  # later messages may teach it again
    keywords: frozenset[int]

    @classmethod
    def over(cls, text: str, through: int, fact_id: str | None = None) -> "Tombstone":
        return cls(fact_id, through, frozenset(keywords(text)))


def buried(marks: Sequence[Tombstone], seq: int, text: str) -> bool:
    """Whether this text, from message `seq`, restates something forgotten since: it has most of its keywords."""
    if not marks:
        return False
    said = set(keywords(text))
    return any(seq <= mark.through and 2 * len(mark.keywords & said) > len(mark.keywords) for mark in marks)


_LOAD = select(tombstones).where(tombstones.c.user_key == bindparam("key"))


def load(connection: Connection, user_key: str) -> list[Tombstone]:
    rows = connection.execute(_LOAD, {"key": user_key})
    return [Tombstone(row.fact_id, row.through, frozenset(unpack(row.keywords))) for row in rows]


def add(connection: Connection, user_key: str, marks: Iterable[Tombstone]) -> None:
    rows = [mark._asdict() | {"user_key": user_key, "keywords": pack(mark.keywords)} for mark in marks]
    if rows:
        connection.execute(tombstones.insert(), rows)
        sessions.discard_prose(connection, user_key)


def lift(connection: Connection, user_key: str, fact_id: str) -> None:
    connection.execute(tombstones.delete().where(tombstones.c.user_key == user_key, tombstones.c.fact_id == fact_id))


def purge(connection: Connection, most: int) -> int:
    """Drop the marks that no remaining message is old enough to need, for up to `most` users. Returns how many."""
    needed = exists().where(messages.c.user_key == tombstones.c.user_key, messages.c.seq <= tombstones.c.through)
    owners = connection.scalars(select(tombstones.c.user_key).where(~needed).distinct().limit(most)).all()
    if owners:
        users.lock_all(connection, owners)
        connection.execute(tombstones.delete().where(tombstones.c.user_key.in_(owners), ~needed))
        scrubbing.note_deletion(connection)
    return len(owners)
