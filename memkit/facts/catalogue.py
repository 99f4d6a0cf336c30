"""What an application does to facts directly: list, add, edit, forget and restore."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from ..errors import NotFound
from ..limits import check_fact_text, check_id
from ..settings import Settings
from ..storage import facts, scrubbing, tombstones, users
from ..storage.database import Database
from ..storage.facts import FactRow, Pin
from ..storage.tombstones import Tombstone
from ..storage.users import User
from .encoder import Encoder
from .fact import Fact, predecessors
from .reconciler import new_fact_id

UNDO_PERIOD = timedelta(days=1)


class Catalogue:
    def __init__(self, database: Database, settings: Settings, encoder: Encoder) -> None:
        self._database = database
        self._settings = settings
        self._encoder = encoder

    def listed(self, user_key: str, *, include_replaced: bool) -> list[Fact]:
        rows, now = self._load(user_key), self._now()
        replaced = predecessors(rows)
        shown = (row for row in rows if row.visible(now) and (include_replaced or not row.replaced_by))
        return [Fact.from_row(row, replaced.get(row.id, ())) for row in shown]

    def forgotten(self, user_key: str) -> list[Fact]:
        return [Fact.from_row(row) for row in self._load(user_key) if self._restorable(row)]

    def get(self, user_key: str, fact_id: str) -> Fact:
        with self._database.read() as connection:
            return self._present(connection, user_key, self._find(connection, user_key, fact_id))

    def add(self, user_id: str, text: str, *, pinned: bool, expires_at: float | None) -> Fact:
        """Store text as it is. Adding the same text again returns the fact that holds it."""
        users.key_of(user_id)
        now, pin = self._settings.now(), Pin.MANUAL if pinned else Pin.NONE
        row = FactRow(new_fact_id(), 0, 0, 0, check_fact_text(text), None, now, now.timestamp(), (), pin, expires_at)
        model = self._encoder.load()
        [row] = model.embed([row])
        with self._database.write() as connection:
            user = users.reserve(connection, user_id, 1)
            self._encoder.confirm(connection, model)
            twins = facts.with_text(connection, user.key, text)
            if twin := next((t for t in twins if t.visible(self._now()) and not t.replaced_by and not t.speaker), None):
                row = replace(twin, pin=max(pin, twin.pin), expires_at=expires_at, confirmed_at=row.confirmed_at)
                facts.save(connection, user, changed=[row])
            else:
                facts.save(connection, user, added=[row := replace(row, seq=user.counter)])
        return Fact.from_row(row)

    def edit(self, user_key: str, fact_id: str, changes: dict[str, Any]) -> Fact:
        if "text" in changes:
            with self._database.read() as connection:
                row = self._find(connection, user_key, fact_id)
            [row] = self._encoder.load().embed([replace(row, text=check_fact_text(changes["text"]))])
            changes = changes | {"generation": row.generation, "vector": row.vector, "tokens": row.tokens}
        with self._database.write() as connection:
            user = users.lock(connection, user_key)
            row = replace(self._find(connection, user_key, fact_id), **changes)
            facts.save(connection, user, changed=[row])
            if "text" in changes:
                scrubbing.note_deletion(connection)
            return self._present(connection, user_key, row)

    def forget(self, user_key: str, fact_id: str) -> None:
        with self._database.write() as connection:
            user = users.lock(connection, user_key)
            row = self._find(connection, user_key, fact_id, forgotten_too=True)
            facts.save(connection, user, deleted=[row.id])
            tombstones.add(connection, user_key, [Tombstone.over(row.text, user.counter, row.id)])

    def restore(self, user_key: str, fact_id: str) -> Fact:
        """Undo a forgetting asked for in chat, or else a replacement. The fact that replaced it stays too."""
        with self._database.write() as connection:
            user = users.lock(connection, user_key)
            row = self._find(connection, user_key, fact_id, forgotten_too=True)
            row = replace(row, replaced_by=None) if row.forgotten_at is None else replace(row, forgotten_at=None)
            facts.save(connection, user, changed=[row])
            tombstones.lift(connection, user_key, row.id)
            return self._present(connection, user_key, row)

    def unlearn(self, connection: Connection, user: User, seq: int) -> None:
        """Withdraw a message as evidence. Facts that rest on it alone go, and what they replaced holds again."""
        rows = facts.load(connection, user.key)
        cited = [row for row in rows if any(source.seq == seq for source in row.sources)]
        gone = {row.id: row.replaced_by for row in cited if len(row.sources) == 1}
        changed = {row.id: replace(row, sources=tuple(s for s in row.sources if s.seq != seq)) for row in cited}
        for row in rows:
            if row.replaced_by in gone:
                changed[row.id] = replace(changed.get(row.id, row), replaced_by=gone[row.replaced_by])
        facts.save(connection, user, changed=[row for row in changed.values() if row.id not in gone], deleted=gone)

    def purge(self) -> int:
        """Delete the facts that have expired, or were forgotten too long ago to restore."""
        now = self._now()
        forgotten_by = now - UNDO_PERIOD.total_seconds()
        with self._database.read() as connection:
            found = facts.lapsed(connection, now=now, forgotten_by=forgotten_by)
        purged = 0
        for user_key in {key for key, _ in found}:
            with self._database.write() as connection:
                user = users.lock(connection, user_key)
                ids = [
                    id_ for _, id_ in facts.lapsed(connection, now=now, forgotten_by=forgotten_by, user_key=user_key)
                ]
                facts.save(connection, user, deleted=ids)
            purged += len(ids)
        return purged

    def _now(self) -> float:
        return self._settings.now().timestamp()

    def _load(self, user_key: str) -> list[FactRow]:
        with self._database.read() as connection:
            return facts.load(connection, user_key)

    def _restorable(self, row: FactRow) -> bool:
        return row.forgotten_at is not None and self._now() < row.forgotten_at + UNDO_PERIOD.total_seconds()

    def _find(self, connection: Connection, user_key: str, fact_id: str, *, forgotten_too: bool = False) -> FactRow:
        row = facts.get(connection, user_key, check_id("fact_id", fact_id))
        if row and (row.visible(self._now()) or (forgotten_too and self._restorable(row))):
            return row
        raise NotFound("fact not found for this user")

    def _present(self, connection: Connection, user_key: str, row: FactRow) -> Fact:
        return Fact.from_row(row, predecessors(facts.replaced_by(connection, user_key, row.id)).get(row.id, ()))
