"""Queries on sessions and their messages."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, exists, func, or_, select, tuple_

from ..errors import DamagedMessage
from ..messages import SYSTEM_ROLES, ChatMessage
from . import scrubbing, users
from .schema import messages, pending, sessions

END = 2**62  # after every message
_PAGE = 100


class SessionRow(NamedTuple):
    user_key: str
    session: int
    session_id: str | None
    created_at: float
    updated_at: float
    expires_at: float | None
    state: str = "{}"
    frame: str = ""
    system_seq: int = 0
    notes: str = "[]"
    notes_through: int = 0
    prose: str = ""
    prose_through: int = 0
    revision: int = 0

    def expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class MessageRow(NamedTuple):
    seq: int
    message_id: str | None
    said_at: str
    message: ChatMessage

    @property
    def source(self) -> str:
        """The id by which facts cite this message."""
        return self.message_id or f"#{self.seq}"


_IS_SESSION = (sessions.c.user_key == bindparam("key")) & (sessions.c.session == bindparam("number"))
_IN_SESSION = (messages.c.user_key == bindparam("key")) & (messages.c.session == bindparam("number"))
_IS_LIVE = sessions.c.session_id.is_not(None) & or_(
    sessions.c.expires_at.is_(None), sessions.c.expires_at > bindparam("now")
)
_HAS_PENDING = exists().where(pending.c.user_key == sessions.c.user_key, pending.c.session == sessions.c.session)
_FIND = select(sessions).where(sessions.c.user_key == bindparam("key"), sessions.c.session_id == bindparam("id"))
_GET = select(sessions).where(_IS_SESSION)
_UPDATE = sessions.update().where(_IS_SESSION)
_INSERT_SESSION = sessions.insert()
_INSERT_MESSAGES = messages.insert()
_MESSAGES = select(messages.c.seq, messages.c.message_id, messages.c.said_at, messages.c.body).where(_IN_SESSION)
_RANGE = _MESSAGES.where(messages.c.seq > bindparam("after"), messages.c.seq < bindparam("before"))
_MOST = bindparam("most", type_=BigInteger)
_OLDEST = _RANGE.order_by(messages.c.seq).limit(_MOST)
_NEWEST = _RANGE.order_by(messages.c.seq.desc()).limit(_MOST)
_WITH_IDS = _MESSAGES.where(messages.c.message_id.in_(bindparam("ids", expanding=True)))


def _at(session: SessionRow) -> dict[str, Any]:
    return {"key": session.user_key, "number": session.session}


def _read(connection: Connection, query: Any, values: dict[str, Any]) -> list[MessageRow]:
    rows = connection.execute(query, values).all()
    try:
        return [MessageRow(seq, message_id, said_at, json.loads(body)) for seq, message_id, said_at, body in rows]
    except json.JSONDecodeError:  # SQLite checks the structure of its pages, not their content
        raise DamagedMessage("the store is damaged: a message in it is no longer valid JSON") from None


def find(connection: Connection, user_key: str, session_id: str) -> SessionRow | None:
    """The session under this id, expired or not."""
    row = connection.execute(_FIND, {"key": user_key, "id": session_id}).first()
    return SessionRow(*row) if row else None


def find_live(connection: Connection, user_key: str, session_id: str, now: float) -> SessionRow | None:
    session = find(connection, user_key, session_id)
    return session if session and not session.expired(now) else None


def get(connection: Connection, user_key: str, number: int) -> SessionRow | None:
    row = connection.execute(_GET, {"key": user_key, "number": number}).first()
    return SessionRow(*row) if row else None


def live(connection: Connection, user_key: str, now: float) -> list[tuple[SessionRow, int]]:
    """A user's sessions, most recently written first, each with its number of messages."""
    size = select(func.count()).where(
        messages.c.user_key == sessions.c.user_key, messages.c.session == sessions.c.session
    )
    query = select(sessions, size.scalar_subquery()).where(sessions.c.user_key == user_key, _IS_LIVE)
    rows = connection.execute(query.order_by(sessions.c.updated_at.desc(), sessions.c.session.desc()), {"now": now})
    return [(SessionRow(*row[:-1]), row[-1]) for row in rows]


def awaiting_prose(connection: Connection, now: float) -> list[SessionRow]:
    query = select(sessions).where(sessions.c.prose_through < sessions.c.notes_through, _IS_LIVE)
    return [SessionRow(*row) for row in connection.execute(query, {"now": now})]


def create(connection: Connection, session: SessionRow) -> None:
    connection.execute(_INSERT_SESSION, session._asdict())


def update(connection: Connection, session: SessionRow, **values: Any) -> None:
    connection.execute(_UPDATE, _at(session) | values)


def set_frame(connection: Connection, user_key: str, number: int, frame: str) -> None:
    connection.execute(_UPDATE, {"key": user_key, "number": number, "frame": frame})


def retire(connection: Connection, session: SessionRow) -> None:
    """Hide a session and free its id. Its messages stay until they have been learned from."""
    update(connection, session, session_id=None, expires_at=0.0)


def discard_prose(connection: Connection, user_key: str) -> None:
    """Drop a user's LLM summaries, and void any being written: a paraphrase cannot be searched for a fact."""
    values = {"prose": "", "prose_through": 0, "revision": sessions.c.revision + 1}
    connection.execute(sessions.update().where(sessions.c.user_key == user_key).values(values))


def add_messages(connection: Connection, session: SessionRow, rows: Sequence[MessageRow]) -> None:
    connection.execute(
        _INSERT_MESSAGES,
        [
            {
                "user_key": session.user_key,
                "session": session.session,
                "seq": row.seq,
                "message_id": row.message_id,
                "role": row.message["role"],
                "said_at": row.said_at,
                "body": json.dumps(row.message, separators=(",", ":")),
            }
            for row in rows
        ],
    )


def with_ids(connection: Connection, session: SessionRow, ids: Sequence[str]) -> Iterator[MessageRow]:
    for start in range(0, len(ids), 500):
        yield from _read(connection, _WITH_IDS, _at(session) | {"ids": ids[start : start + 500]})


def oldest(
    connection: Connection, session: SessionRow, *, after: int = 0, before: int = END, most: int = END
) -> list[MessageRow]:
    return _read(connection, _OLDEST, _at(session) | {"after": after, "before": before, "most": most})


def newest_first(
    connection: Connection, session: SessionRow, *, after: int = 0, before: int = END, page: int = _PAGE
) -> Iterator[MessageRow]:
    """Reads a page at a time, so stopping early leaves the rest unread."""
    while True:
        rows = _read(connection, _NEWEST, _at(session) | {"after": after, "before": before, "most": page})
        yield from rows
        if len(rows) < page:
            return
        before = rows[-1].seq


def delete_message(connection: Connection, session: SessionRow, seq: int) -> None:
    """Delete a message with whatever in the session was derived from it."""
    connection.execute(messages.delete().where(_IN_SESSION, messages.c.seq == seq), _at(session))
    connection.execute(pending.delete().where(pending.c.user_key == session.user_key, pending.c.seq == seq))
    if seq == session.system_seq:
        newest = select(func.max(messages.c.seq)).where(_IN_SESSION, messages.c.role.in_(SYSTEM_ROLES))
        update(connection, session, system_seq=connection.scalar(newest, _at(session)) or 0)
    if seq <= session.notes_through:
        update(connection, session, notes="[]", notes_through=0, prose="", prose_through=0)
    update(connection, session, revision=session.revision + 1)
    scrubbing.note_deletion(connection)


def count_held(connection: Connection, now: float) -> int:
    """Expired sessions that cannot be purged yet."""
    query = select(func.count()).select_from(sessions).where(sessions.c.expires_at <= now, _HAS_PENDING)
    return connection.execute(query).scalar_one()


def purge(connection: Connection, now: float, most: int, user_key: str | None = None) -> tuple[int, int]:
    """Delete up to `most` expired sessions that have been learned from. Returns the sessions and messages deleted."""
    due = select(sessions.c.user_key, sessions.c.session).where(sessions.c.expires_at <= now, ~_HAS_PENDING)
    if user_key:
        due = due.where(sessions.c.user_key == user_key)
    found = connection.execute(due.limit(most)).all()
    if found and connection.dialect.name == "postgresql":
        # Lock the owners, then look again: a session may have been renewed meanwhile.
        users.lock_all(connection, {key for key, _ in found})
        found = connection.execute(due.where(tuple_(sessions.c.user_key, sessions.c.session).in_(found))).all()
    if not found:
        return 0, 0
    places = [{"key": key, "number": number} for key, number in found]
    deleted = connection.execute(messages.delete().where(_IN_SESSION), places).rowcount
    connection.execute(sessions.delete().where(_IS_SESSION), places)
    scrubbing.note_deletion(connection)
    return len(found), deleted
