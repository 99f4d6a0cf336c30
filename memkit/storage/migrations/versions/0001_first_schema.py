"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "memkit_facts",
        sa.Column("user_key", sa.String(length=32), nullable=False),
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("session", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("speaker", sa.Text(), nullable=True),
        sa.Column("said_at", sa.Text(), nullable=False),
        sa.Column("confirmed_at", sa.Double(), nullable=False),
        sa.Column("sources", sa.Text(), nullable=False),
        sa.Column("pin", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("replaced_by", sa.String(length=32), nullable=True),
        sa.Column("forgotten_at", sa.Double(), nullable=True),
        sa.Column("cues", sa.LargeBinary(), nullable=False),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.Column("tokens", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("user_key", "id"),
    )
    op.create_index("memkit_facts_by_expiry", "memkit_facts", ["expires_at"])
    op.create_index("memkit_facts_by_forgetting", "memkit_facts", ["forgotten_at"])
    op.create_index("memkit_facts_by_version", "memkit_facts", ["user_key", "version"])
    op.create_table(
        "memkit_info",
        sa.Column("name", sa.String(length=64), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "memkit_messages",
        sa.Column("user_key", sa.String(length=32), nullable=False),
        sa.Column("session", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.Column("role", sa.String(length=16), nullable=False),
        sa.Column("said_at", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("user_key", "session", "seq"),
        sa.UniqueConstraint("user_key", "session", "message_id", name="memkit_messages_by_id"),
    )
    op.create_table(
        "memkit_pending",
        sa.Column("user_key", sa.String(length=32), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("session", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("llm_until", sa.Double(), nullable=True),
        sa.Column("screened", sa.Boolean(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("retry_at", sa.Double(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("user_key", "seq"),
    )
    op.create_table(
        "memkit_sessions",
        sa.Column("user_key", sa.String(length=32), nullable=False),
        sa.Column("session", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("session_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("frame", sa.String(length=16), nullable=False),
        sa.Column("system_seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.Column("notes_through", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("prose", sa.Text(), nullable=False),
        sa.Column("prose_through", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("user_key", "session"),
        sa.UniqueConstraint("user_key", "session_id", name="memkit_sessions_by_id"),
    )
    op.create_index("memkit_sessions_by_expiry", "memkit_sessions", ["expires_at"])
    op.create_table(
        "memkit_tombstones",
        sa.Column("user_key", sa.String(length=32), nullable=False),
        sa.Column("fact_id", sa.String(length=32), nullable=True),
        sa.Column("through", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("keywords", sa.LargeBinary(), nullable=False),
    )
    op.create_index("memkit_tombstones_by_user", "memkit_tombstones", ["user_key"])
    op.create_table(
        "memkit_users",
        sa.Column("user_key", sa.String(length=32), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("erasures", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("counter", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("reload_version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("indexed_version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("claim", sa.String(length=32), nullable=True),
        sa.Column("claim_until", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("user_key"),
    )
