"""Alembic migrations, numbered from 0001. They run when a store is opened."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from ...errors import StorageError
from ..schema import REVISION, VERSION_TABLE

_ADVISORY_LOCK = int.from_bytes(b"memkit")
_alembic_lock = threading.Lock()  # Alembic's context is global


def is_current(connection: Connection) -> bool:
    """Answered without Alembic, whose import would slow every start."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    found: str = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")) or ""
    if found > REVISION:
        raise StorageError(
            f"this store has format {found}, from a newer memkit than this one ({REVISION}). It was not changed"
        )
    return found == REVISION


def upgrade(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"))
    with _alembic_lock:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")
