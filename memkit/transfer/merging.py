"""Adds one user's exported data to whatever the store has about them.

Imported numbers are shifted past the user's counter, except those of sessions and messages that are already here.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from ..errors import Conflict
from ..messages import SYSTEM_ROLES
from ..storage import facts, queue, schema, sessions, tombstones, users
from ..storage.facts import FactRow, Source
from ..storage.sessions import MessageRow, SessionRow
from ..storage.tombstones import Tombstone
from ..text.keywords import pack
from . import receipts
from .exporting import all_sessions
from .records import Bundle, FactRecord, MessageRecord, SessionRecord
from .report import Transferred

UNEMBEDDED = 0  # no model has this generation, so such a fact is embedded before it is next searched
_SCOPE = receipts.mark("exports")


class _Addition(NamedTuple):
    record: SessionRecord
    messages: list[MessageRecord]
    into: SessionRow | None  # the same conversation, where the store has its beginning


class Merge:
    """Making one only reads, and raises `Conflict` if the bundle does not fit. `apply` writes."""

    def __init__(self, connection: Connection, bundle: Bundle, now: float) -> None:
        self._connection = connection
        self._bundle = bundle
        self._now = now
        self._user = users.get(connection, users.key_of(bundle.user.user_id))
        self._imported = receipts.load(connection, self._user.key, _SCOPE)
        self._marks = [receipts.mark(fact_id) for fact_id in bundle.facts]
        self._known = {0: 0}  # from the export's numbers to the store's; 0 stands for none
        self._stored = all_sessions(connection, self._user.key)
        self._by_id = {session.session_id: session for session in self._stored if session.session_id}
        self._additions = [found for pair in bundle.sessions.values() if (found := self._match(*pair))]

    def apply(self, generation: int) -> Transferred:
        """The user must have been locked before this was made. `generation` is that of the bundle's vectors."""
        connection, user, bundle = self._connection, self._user, self._bundle
        marks = tombstones.load(connection, user.key)
        new_marks = self._new_tombstones(marks)
        stored = {row.id: row for row in facts.load(connection, user.key)}
        added = self._new_facts(stored, marks, generation)
        changed = self._outdated_facts(stored, added, new_marks)
        if self._additions or added or new_marks:
            users.reserve(connection, bundle.user.user_id, bundle.user.counter)
        tombstones.add(connection, user.key, new_marks)  # first, as it discards the user's LLM summaries
        for addition in self._additions:
            self._add_session(addition, keep_prose=not marks)
        facts.save(connection, user, added=added, changed=changed)
        receipts.add(connection, user.key, _SCOPE, self._marks)
        for receipt in bundle.receipts:
            receipts.add(connection, user.key, receipt.scope, receipt.marks)
        started = sum(addition.into is None for addition in self._additions)
        return Transferred(0, started, sum(len(addition.messages) for addition in self._additions), len(added))

    def _number(self, exported: int) -> int:
        return self._known.get(exported, exported + self._user.counter)

    def _match(self, record: SessionRecord, messages: list[MessageRecord]) -> _Addition | None:
        """What the store lacks of a session, if anything."""
        last = messages[-1].message if messages else None
        self._marks.append(receipts.mark(record.session, record.created_at, len(messages), last))
        repeated = self._marks[-1] in self._imported
        if record.session_id is None or (record.expires_at is not None and record.expires_at <= self._now):
            if not any(message.pending for message in messages):
                return None
            record = record.model_copy(update={"session_id": None, "expires_at": 0.0})
            candidates = [session for session in self._stored if session.created_at == record.created_at]
        else:
            namesake = self._by_id.get(record.session_id)
            candidates = [namesake] if namesake and not namesake.expired(self._now) else []
        for session in candidates:
            pairs = list(zip(messages, rows := sessions.oldest(self._connection, session), strict=False))
            if (pairs or record.session_id) and all(_same(*pair) for pair in pairs):
                self._known |= {record.session: session.session} | {new.seq: old.seq for new, old in pairs}
                rest = messages[len(rows) :]
                return _Addition(record, rest, session) if rest and not repeated else None
        if repeated:
            return None
        if candidates and record.session_id:
            raise Conflict(
                f"user {self._bundle.user.user_id!r} has a session {record.session_id!r} with other messages than "
                "the export's; delete that session, or change its session_id in the export"
            )
        return _Addition(record, messages, None)

    def _add_session(self, addition: _Addition, *, keep_prose: bool) -> None:
        connection, (record, messages, session) = self._connection, addition
        if session is None:
            if expired := self._by_id.get(record.session_id or ""):
                sessions.retire(connection, expired)
            session = SessionRow(
                user_key=self._user.key,
                session=self._number(record.session),
                session_id=record.session_id,
                created_at=record.created_at,
                updated_at=record.updated_at,
                expires_at=record.expires_at,
                state=json.dumps(record.state),
                frame=record.frame,
                # A paraphrase may hold what the user has had this store forget.
                prose=record.prose if keep_prose else "",
                prose_through=self._number(record.prose_through) if keep_prose else 0,
            )
            sessions.create(connection, session)
        elif record.session_id and record.updated_at >= session.updated_at:
            state = json.dumps(json.loads(session.state) | record.state)
            renewal = {"updated_at": record.updated_at, "expires_at": record.expires_at}
            sessions.update(connection, session, state=state, frame=record.frame, **renewal)
        rows = [MessageRow(self._number(m.seq), m.message_id, m.said_at.isoformat(), m.message) for m in messages]
        add_messages(connection, session, rows)
        jobs = [
            queue.Job(session.user_key, row.seq, session.session, **message.pending.model_dump())._asdict()
            for row, message in zip(rows, messages, strict=True)
            if message.pending
        ]
        if jobs:
            connection.execute(schema.pending.insert(), jobs)

    def _new_tombstones(self, marks: Sequence[Tombstone]) -> list[Tombstone]:
        had, found = {(mark.fact_id, mark.keywords) for mark in marks}, []
        for record in self._bundle.tombstones:
            mark = Tombstone(record.fact_id, self._number(record.through), frozenset(record.keywords))
            self._marks.append(receipts.mark(record.fact_id, record.through, record.keywords))
            if (mark.fact_id, mark.keywords) not in had and self._marks[-1] not in self._imported:
                found.append(mark)
        return found

    def _outdated_facts(
        self, stored: dict[str, FactRow], added: Sequence[FactRow], new_marks: Sequence[Tombstone]
    ) -> list[FactRow]:
        """Facts from an earlier export that have since been replaced or forgotten where they came from."""
        added_ids = {row.id for row in added}
        changed = {
            fact.id: replace(stored[fact.id], replaced_by=fact.replaced_by)
            for fact in self._bundle.facts.values()
            if fact.replaced_by in added_ids and fact.id in stored and not stored[fact.id].replaced_by
        }
        for mark in new_marks:
            if (row := stored.get(mark.fact_id or "")) and receipts.mark(row.id) in self._imported:
                changed[row.id] = replace(changed.get(row.id, row), forgotten_at=row.forgotten_at or self._now)
        return list(changed.values())

    def _new_facts(self, stored: dict[str, FactRow], marks: Sequence[Tombstone], generation: int) -> list[FactRow]:
        current = {(r.speaker, r.text): r.id for r in stored.values() if r.visible(self._now) and not r.replaced_by}
        forgotten = {mark.fact_id for mark in marks}
        added: dict[str, FactRow] = {}
        ids: dict[str, str] = {}  # from the export's to the store's, where both have the same text
        for fact in self._bundle.facts.values():
            if fact.id in stored or fact.id in forgotten or receipts.mark(fact.id) in self._imported:
                continue
            row = self._fact_row(fact, generation)
            if not row.replaced_by and row.visible(self._now) and (twin := current.get((row.speaker, row.text))):
                ids[fact.id] = twin
            else:
                added[fact.id] = row
        return [replace(r, replaced_by=ids.get(r.replaced_by or "", r.replaced_by)) for r in added.values()]

    def _fact_row(self, fact: FactRecord, generation: int) -> FactRow:
        # A message without an id is cited by its number.
        sources = (
            Source(self._number(seq), f"#{self._number(seq)}" if cited == f"#{seq}" else cited)
            for seq, cited in fact.sources
        )
        usable = bool(fact.vector) and generation != UNEMBEDDED
        return FactRow(
            **fact.model_dump(exclude={"type", "session", "seq", "sources", "cues", "vector", "tokens"}),
            session=self._number(fact.session),
            seq=self._number(fact.seq),
            sources=tuple(sources),
            cues=pack(fact.cues),
            generation=generation if usable else UNEMBEDDED,
            vector=fact.vector if usable else b"",
            tokens=fact.tokens if usable else b"",
        )


def add_messages(connection: Connection, session: SessionRow, rows: Sequence[MessageRow]) -> None:
    if rows:
        sessions.add_messages(connection, session, rows)
    if system := [row.seq for row in rows if row.message["role"] in SYSTEM_ROLES]:
        sessions.update(connection, session, system_seq=system[-1])


def _same(record: MessageRecord, row: MessageRow) -> bool:
    stored = (row.message, row.message_id, datetime.fromisoformat(row.said_at))
    return (record.message, record.message_id, record.said_at) == stored
