"""The user's row: the lock that orders their writes, their counter, and the version of their facts."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from ..limits import check_id
from . import scrubbing
from .info import insert_new
from .schema import facts, messages, pending, sessions, tombstones, users


class User(NamedTuple):
    key: str
    erasures: int = 0
    counter: int = 0
    version: int = 0
    reload_version: int = 0
    indexed_version: int = 0


class Erased(NamedTuple):
    """How much `erase` removed."""

    facts: int
    sessions: int
    messages: int


_COLUMNS = [users.c.user_key, *(users.c[name] for name in User._fields[1:])]
_IS_USER = users.c.user_key == bindparam("key")
_GET = select(*_COLUMNS).where(_IS_USER)
_LOCK = _GET.with_for_update()
_UPDATE = users.update().where(_IS_USER)
_RESERVE = _UPDATE.values(counter=users.c.counter + bindparam("amount"), user_id=bindparam("id")).returning(*_COLUMNS)


def key_of(user_id: str) -> str:
    return hashlib.sha256(check_id("user_id", user_id).encode()).hexdigest()[:32]


def get(connection: Connection, key: str) -> User:
    """A user who never wrote anything reads as an empty one."""
    return User(*(connection.execute(_GET, {"key": key}).first() or [key]))


def lock(connection: Connection, key: str) -> User:
    return User(*(connection.execute(_LOCK, {"key": key}).first() or [key]))


def lock_all(connection: Connection, keys: Collection[str]) -> None:
    """Always in one order, so that two callers cannot deadlock."""
    connection.execute(
        select(users.c.user_key).where(users.c.user_key.in_(keys)).order_by(users.c.user_key).with_for_update()
    )


def reserve(connection: Connection, user_id: str, amount: int) -> User:
    """Lock a user, new or not, and take the `amount` numbers that end at the returned counter."""
    values = {"key": key_of(user_id), "id": user_id, "amount": amount}
    row = connection.execute(_RESERVE, values).first()
    if row is None:
        insert_new(connection, users, {"user_key": values["key"]} | dict.fromkeys(User._fields[1:], 0))
        row = connection.execute(_RESERVE, values).one()
    return User(*row)


def next_version(connection: Connection, user: User, *, reload: bool = False) -> User:
    """Announce a change to a locked user's facts."""
    version = user.version + 1
    user = user._replace(version=version, reload_version=version if reload else user.reload_version)
    connection.execute(_UPDATE, {"key": user.key, "version": version, "reload_version": user.reload_version})
    return user


def ids(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(users.c.user_id).where(users.c.user_id.is_not(None))))


def unindexed(connection: Connection) -> list[str]:
    return list(connection.scalars(select(users.c.user_key).where(users.c.indexed_version < users.c.version)))


def mark_indexed(connection: Connection, key: str, version: int) -> None:
    connection.execute(_UPDATE, {"key": key, "indexed_version": version})


def erase(connection: Connection, user_id: str) -> Erased:
    user = next_version(connection, reserve(connection, user_id, 0), reload=True)
    deleted = [
        connection.execute(table.delete().where(table.c.user_key == user.key)).rowcount
        for table in (facts, sessions, messages, pending, tombstones)
    ]
    connection.execute(
        _UPDATE, {"key": user.key, "user_id": None, "erasures": user.erasures + 1, "claim": None, "claim_until": None}
    )
    scrubbing.note_deletion(connection, erasure=True)
    return Erased(*deleted[:3])
