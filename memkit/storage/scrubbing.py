"""Removes the bytes of deleted rows from SQLite's files.

`secure_delete` zeroes a row where it lies, but not the stale copies that SQLite leaves in a page when it
rebalances a tree. Only VACUUM removes those, and it blocks writers for a time that grows with the file.
"""

import time

from sqlalchemy import Connection

from . import info
from .database import Database

_SMALL_STORE_BYTES = 32_000_000
_LARGE_STORE_INTERVAL_SECONDS = 24 * 3600


def note_deletion(connection: Connection) -> None:
    """Call in the transaction that deletes, so that a crash cannot lose the need to scrub."""
    if connection.dialect.name == "sqlite":
        info.add(connection, "deletions", {"count": 1})


def scrub(database: Database, *, thoroughly: bool = False) -> None:
    """Finish the noted deletions. A large store is rewritten once a day, unless `thoroughly`."""
    with database.read() as connection:
        deletions = (info.get(connection, "deletions") or {}).get("count", 0)
        done = info.get(connection, "scrubbed") or {"logged": 0, "vacuumed": 0, "at": 0}
    if deletions == done["vacuumed"]:
        return
    due = time.time() - done["at"] > _LARGE_STORE_INTERVAL_SECONDS
    if thoroughly or due or database.size() < _SMALL_STORE_BYTES:
        database.vacuum()
        done |= {"vacuumed": deletions, "at": time.time()}
    elif deletions == done["logged"]:
        return
    database.empty_log()
    with database.write() as connection:
        info.put(connection, "scrubbed", done | {"logged": deletions})
