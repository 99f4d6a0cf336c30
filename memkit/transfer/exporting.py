"""Writes a store as an export. No model is needed."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, select

from ..errors import InvalidInput, NotFound
from ..recall.tier import Progress
from ..storage import facts, info, queue, schema, sessions, tombstones, users
from ..storage.database import Database
from ..storage.sessions import END, SessionRow
from ..text.keywords import unpack
from . import receipts, records
from .files import File, writing
from .records import Record
from .report import Transferred


def export(database: Database, destination: File, user_id: str | None, now: float, progress: Progress) -> Transferred:
    path = Path(destination).expanduser() if isinstance(destination, str | os.PathLike) else None
    if path and database.path and path.resolve() == database.path.resolve():
        raise InvalidInput("an export cannot be written over the store itself")
    with database.read() as connection:
        everyone = users.ids(connection)
        embedder = info.get(connection, "embedder") or {"name": None, "probe": [], "generation": 0}
        scopes = receipts.scopes(connection)
    if user_id is not None and user_id not in everyone:
        raise NotFound("this store holds nothing about that user")
    written = Counter[type[Record]]()
    with writing(destination) as write:

        def put(record: Record) -> None:
            # Messages may hold unpaired surrogates, which only the standard library's encoder lets through.
            verbatim = {name: getattr(record, name) for name in ("message", "state") if hasattr(record, name)}
            fields = record.model_dump(mode="json", exclude=set(verbatim)) | verbatim
            write(json.dumps(fields, separators=(",", ":")) + "\n")
            written[type(record)] += 1

        put(records.Header(embedder=embedder["name"], probe=embedder["probe"]))
        for owner in progress(everyone if user_id is None else [user_id]):
            # One snapshot for each user, and released before writing: a long one would hold up an erasure.
            with database.read() as connection:
                found = list(_records_of(connection, owner, embedder["generation"], scopes, now))
            for record in found:
                put(record)
        put(records.End(records=written.total()))
    kinds = (records.UserRecord, records.SessionRecord, records.MessageRecord, records.FactRecord)
    return Transferred(*(written[kind] for kind in kinds))


def _records_of(
    connection: Connection, user_id: str, generation: int, scopes: dict[str, list[str]], now: float
) -> Iterator[Record]:
    key = users.key_of(user_id)
    if connection.scalar(select(schema.users.c.user_id).where(schema.users.c.user_key == key)) is None:
        return  # erased since the export began
    yield records.UserRecord(user_id=user_id, counter=users.get(connection, key).counter)
    yield from _transcripts(connection, key, now)
    for fact in facts.load(connection, key):
        fields = asdict(fact) | {"cues": unpack(fact.cues)}
        if fields.pop("generation") != generation:
            fields |= {"vector": b"", "tokens": b""}
        yield records.FactRecord(**fields)
    for mark in tombstones.load(connection, key):
        yield records.TombstoneRecord(fact_id=mark.fact_id, through=mark.through, keywords=sorted(mark.keywords))
    for scope in scopes.get(key, ()):
        yield records.ReceiptRecord(scope=scope, marks=sorted(receipts.load(connection, key, scope)))


def all_sessions(connection: Connection, user_key: str) -> list[SessionRow]:
    """A user's sessions, oldest first, those that have ended included."""
    query = select(schema.sessions).where(schema.sessions.c.user_key == user_key).order_by(schema.sessions.c.session)
    return [SessionRow(*row) for row in connection.execute(query)]


def _transcripts(connection: Connection, user_key: str, now: float) -> Iterator[Record]:
    jobs = {job.seq: job for job in queue.due(connection, user_key, due_by=math.inf, most=END)}
    unlearned = {job.session for job in jobs.values()}
    for session in all_sessions(connection, user_key):
        if session.expired(now) and session.session not in unlearned:
            continue
        fields = {
            name: value for name, value in session._asdict().items() if name in records.SessionRecord.model_fields
        }
        yield records.SessionRecord(**fields | {"state": json.loads(session.state)})
        for row in sessions.oldest(connection, session):
            job = jobs.get(row.seq)
            yield records.MessageRecord(
                session=session.session,
                seq=row.seq,
                message_id=row.message_id,
                said_at=datetime.fromisoformat(row.said_at),
                message=row.message,
                pending=records.Pending(llm_until=job.llm_until, screened=job.screened) if job else None,
            )
