"""A store's health, without any user's text."""

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, Table, func, select

from .models.embedders import DEFAULT
from .recall.vector_stores import EXACT
from .storage import info, queue, schema
from .storage.database import Database


class Status(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    store: str
    format: str
    bytes: int
    embedder: str
    vector_store: str
    users: int
    sessions: int
    messages: int
    facts: int
    pending: int
    """Messages that have not been learned from yet."""
    pending_for_llm: int
    unindexed_users: int
    """Users whose latest changes an external vector store has not seen."""
    failures: dict[str, int]
    """Pending messages, by the cause of their last failure."""
    llm_usage: dict[str, int]
    rejected: dict[str, int]
    """The LLM's proposals that were refused, by reason."""


def read_status(database: Database) -> Status:
    size = database.size()
    with database.read() as connection:

        def count(table: Table, *conditions: ColumnElement[bool]) -> int:
            return connection.execute(select(func.count()).select_from(table).where(*conditions)).scalar_one()

        users = schema.users.c
        pending, pending_for_llm = queue.count(connection)
        vector_store = (info.get(connection, "vector_store") or {"kind": EXACT})["kind"]
        return Status(
            store=database.name,
            format=schema.REVISION,
            bytes=size,
            embedder=(info.get(connection, "embedder") or {"name": DEFAULT})["name"],
            vector_store=vector_store,
            users=count(schema.users, users.user_id.is_not(None)),
            sessions=count(schema.sessions),
            messages=count(schema.messages),
            facts=count(schema.facts, schema.facts.c.forgotten_at.is_(None)),
            pending=pending,
            pending_for_llm=pending_for_llm,
            unindexed_users=0 if vector_store == EXACT else count(schema.users, users.indexed_version < users.version),
            failures=queue.failures(connection),
            llm_usage=info.get(connection, "llm_usage") or {},
            rejected=info.get(connection, "rejected") or {},
        )
