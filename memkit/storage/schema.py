"""The tables. A change here needs a migration, and a new `REVISION`.

Rows name their user by `user_key`, a hash of the id. Each user has one counter that numbers their sessions
and messages, so order is known without a clock and rows keep their meaning in another store.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "0001"
VERSION_TABLE = "memkit_version"

metadata = MetaData()


def _user_key(*, primary_key: bool = True) -> Column[str]:
    return Column("user_key", String(32), primary_key=primary_key, nullable=False)


def _number(name: str, *, primary_key: bool = False) -> Column[int]:
    return Column(name, BigInteger, primary_key=primary_key, nullable=False, autoincrement=False)


# What processes must agree on (embedder, vector store), and running totals. Values are JSON.
info = Table(
    "memkit_info",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("value", Text, nullable=False),
)

# An erased user's row stays, without the id, so that older prompts and caches can tell that they are stale.
users = Table(
    "memkit_users",
    metadata,
    _user_key(),
    Column("user_id", Text),
    _number("erasures"),
    _number("counter"),
    _number("version"),  # rises with every change to the user's facts
    _number("reload_version"),  # the last version that deleted a fact, which a cache cannot follow row by row
    _number("indexed_version"),  # the version that an external vector store has seen
    Column("claim", String(32)),
    Column("claim_until", Double),
)

sessions = Table(
    "memkit_sessions",
    metadata,
    _user_key(),
    _number("session", primary_key=True),
    Column("session_id", Text),  # NULL once retired: hidden, and waiting for the sweeper
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("state", Text, nullable=False),
    Column("frame", String(16), nullable=False),  # whether the extractor left off inside role-play or a quotation
    _number("system_seq"),  # the newest stored system message, or 0
    Column("notes", Text, nullable=False),  # the extractive summary of messages up to notes_through
    _number("notes_through"),
    Column("prose", Text, nullable=False),  # an LLM's summary of messages up to prose_through
    _number("prose_through"),
    _number("revision"),  # rises when a summary in the making would be out of date
    UniqueConstraint("user_key", "session_id", name="memkit_sessions_by_id"),
    Index("memkit_sessions_by_expiry", "expires_at"),
)

messages = Table(
    "memkit_messages",
    metadata,
    _user_key(),
    _number("session", primary_key=True),
    _number("seq", primary_key=True),
    Column("message_id", Text),
    Column("role", String(16), nullable=False),
    Column("said_at", Text, nullable=False),  # ISO 8601, with the speaker's offset
    Column("body", Text, nullable=False),
    UniqueConstraint("user_key", "session", "message_id", name="memkit_messages_by_id"),
)

# User messages that have not been learned from yet.
pending = Table(
    "memkit_pending",
    metadata,
    _user_key(),
    _number("seq", primary_key=True),
    _number("session"),
    Column("llm_until", Double),  # until then, only a process with an LLM may take it
    Column("screened", Boolean, nullable=False),  # requests to forget were obeyed ahead of the LLM
    Column("attempts", Integer, nullable=False),
    Column("retry_at", Double, nullable=False),
    Column("error", Text),
)

facts = Table(
    "memkit_facts",
    metadata,
    _user_key(),
    Column("id", String(32), primary_key=True),
    _number("version"),
    _number("session"),
    _number("seq"),
    Column("part", Integer, nullable=False),
    Column("text", Text, nullable=False),
    Column("speaker", Text),
    Column("said_at", Text, nullable=False),
    Column("confirmed_at", Double, nullable=False),
    Column("sources", Text, nullable=False),
    Column("pin", Integer, nullable=False),
    Column("expires_at", Double),
    Column("replaced_by", String(32)),
    Column("forgotten_at", Double),
    Column("cues", LargeBinary, nullable=False),
    Column("generation", Integer, nullable=False),  # which embedder made the vectors
    Column("vector", LargeBinary, nullable=False),
    Column("tokens", LargeBinary, nullable=False),
    Index("memkit_facts_by_version", "user_key", "version"),
    Index("memkit_facts_by_forgetting", "forgotten_at"),
    Index("memkit_facts_by_expiry", "expires_at"),
)

# The hashed keywords of something forgotten, kept while a message that could bring it back still exists.
tombstones = Table(
    "memkit_tombstones",
    metadata,
    _user_key(primary_key=False),
    Column("fact_id", String(32)),
    _number("through"),
    Column("keywords", LargeBinary, nullable=False),
    Index("memkit_tombstones_by_user", "user_key"),
)
