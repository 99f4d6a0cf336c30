"""Reading and writing sessions. Every read enforces expiry, and every write renews it."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from .. import limits
from ..errors import Conflict, InvalidInput
from ..messages import SYSTEM_ROLES, ChatMessage, starts_turn, to_json
from ..settings import Settings
from ..storage import queue, sessions, users
from ..storage.database import Database
from ..storage.sessions import MessageRow, SessionRow
from ..storage.users import User


class SessionInfo(BaseModel):
    """A live session."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    session_id: str
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    messages: int


class StoredMessage(BaseModel):
    """A message with the id by which facts cite it, and the time it was said."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    said_at: datetime
    message: ChatMessage


class Transcripts:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def append(
        self, user_id: str, session_id: str, messages: Sequence[ChatMessage], at: datetime | None, *, learn: bool
    ) -> None:
        """Store the messages whose ids are new to the session."""
        with self._database.write() as connection:
            user, session = self._open(connection, user_id, session_id, len(messages))
            ids = [message["id"] for message in messages if message.get("id")]
            known = {row.message_id: row.message for row in sessions.with_ids(connection, session, ids)}
            fresh = []
            for n, message in enumerate(messages, start=1):
                message_id = message.get("id")
                if message_id not in known:
                    fresh.append((message_id, message))
                    known |= {message_id: message} if message_id else {}
                elif known[message_id] != message:
                    raise Conflict(f"the id of message {n} already belongs to a different message in this session")
            self._add(connection, user, session, fresh, at, learn=learn)

    def append_turn(
        self,
        user_id: str,
        session_id: str,
        messages: Sequence[ChatMessage],
        turn_id: str,
        erasures: int,
        *,
        learn: bool,
    ) -> None:
        """Store a turn once. Its first message is filed under the turn's id, unless it has its own."""
        with self._database.write() as connection:
            user, session = self._open(connection, user_id, session_id, len(messages))
            if user.erasures != erasures:
                raise Conflict("this prompt was built before its user was erased, so it was not recorded")
            first = messages[0].get("id") or turn_id
            if known := next(sessions.with_ids(connection, session, [first]), None):
                if starts_turn(messages[0]) and known.message != messages[0]:
                    raise Conflict("the id of this turn's message already belongs to a different message")
                return
            # Replies are not filed under their ids, which some servers repeat.
            filed = [(first, messages[0]), *((None, reply) for reply in messages[1:])]
            self._add(connection, user, session, filed, None, learn=learn)

    def read(self, user_id: str, session_id: str, last: int | None = None) -> list[MessageRow]:
        if last is not None and not (isinstance(last, int) and last >= 0):
            raise InvalidInput("last must be a whole number that is not negative")
        with self._database.read() as connection:
            session = self._find(connection, user_id, session_id)
            if session is None or last == 0:
                return []
            if last is None:
                return sessions.oldest(connection, session)
            last = min(last, sessions.END)
            return list(islice(sessions.newest_first(connection, session, page=last), last))[::-1]

    def describe(self, user_id: str) -> list[SessionInfo]:
        with self._database.read() as connection:
            found = sessions.live(connection, users.key_of(user_id), self._now())
        return [
            SessionInfo(
                session_id=session.session_id or "",
                created_at=datetime.fromtimestamp(session.created_at, UTC),
                updated_at=datetime.fromtimestamp(session.updated_at, UTC),
                expires_at=None if session.expires_at is None else datetime.fromtimestamp(session.expires_at, UTC),
                messages=size,
            )
            for session, size in found
        ]

    def retire(self, user_id: str, session_id: str) -> bool:
        with self._database.write() as connection:
            users.lock(connection, users.key_of(user_id))
            if session := self._find(connection, user_id, session_id):
                sessions.retire(connection, session)
        return session is not None

    def undo(
        self, user_id: str, session_id: str, unlearn: Callable[[Connection, User, int], None]
    ) -> ChatMessage | None:
        """Remove the last message. `unlearn` gets its number, in the same transaction."""
        with self._database.write() as connection:
            user = users.lock(connection, users.key_of(user_id))
            session = self._find(connection, user_id, session_id)
            last = next(sessions.newest_first(connection, session, page=1), None) if session else None
            if session is None or last is None:
                return None
            sessions.delete_message(connection, session, last.seq)
            sessions.update(connection, session, **self._renewal())
            if starts_turn(last.message):
                unlearn(connection, user, last.seq)
            return last.message

    def state(self, user_id: str, session_id: str) -> dict[str, Any]:
        with self._database.read() as connection:
            session = self._find(connection, user_id, session_id)
        return dict(json.loads(session.state)) if session else {}

    def update_state(self, user_id: str, session_id: str, values: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
            raise InvalidInput("session state must be a mapping with string keys")
        with self._database.write() as connection:
            _, session = self._open(connection, user_id, session_id, 0)
            merged = {
                key: value for key, value in (json.loads(session.state) | dict(values)).items() if value is not None
            }
            state = to_json("session state", merged, limits.MAX_STATE_BYTES)
            sessions.update(connection, session, state=state, **self._renewal())
        return dict(json.loads(state))

    def _now(self) -> float:
        return self._settings.now().timestamp()

    def _renewal(self) -> dict[str, Any]:
        now, ttl = self._now(), self._settings.session_ttl
        return {"updated_at": now, "expires_at": now + ttl.total_seconds() if ttl else None}

    def _find(self, connection: Connection, user_id: str, session_id: str) -> SessionRow | None:
        limits.check_id("session_id", session_id)
        return sessions.find_live(connection, users.key_of(user_id), session_id, self._now())

    def _open(self, connection: Connection, user_id: str, session_id: str, size: int) -> tuple[User, SessionRow]:
        """Lock the user, reserve numbers for `size` messages, and start a fresh session if none is live."""
        user = users.reserve(connection, user_id, size + 1)
        session = sessions.find(connection, user.key, limits.check_id("session_id", session_id))
        now = self._now()
        if session and not session.expired(now):
            return user, session
        if session:
            sessions.retire(connection, session)
        session = SessionRow(user.key, user.counter - size, session_id, now, **self._renewal())
        sessions.create(connection, session)
        return user, session

    def _add(
        self,
        connection: Connection,
        user: User,
        session: SessionRow,
        filed: Sequence[tuple[str | None, ChatMessage]],
        at: datetime | None,
        *,
        learn: bool,
    ) -> None:
        if not filed:
            return
        said_at = (at or self._settings.now()).isoformat()
        first = user.counter - len(filed) + 1
        rows = [MessageRow(seq, id_, said_at, message) for seq, (id_, message) in enumerate(filed, start=first)]
        sessions.add_messages(connection, session, rows)
        system_seq = max((row.seq for row in rows if row.message["role"] in SYSTEM_ROLES), default=session.system_seq)
        sessions.update(connection, session, system_seq=system_seq, **self._renewal())
        if learn:
            llm_until = self._now() + self._settings.llm_grace.total_seconds() if self._settings.llm else None
            queue.add(connection, session, [row.seq for row in rows if starts_turn(row.message)], llm_until)
