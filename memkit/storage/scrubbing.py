"""Removes the bytes of deleted rows from SQLite's files.

`secure_delete` zeroes a row where it lies, but not the stale copies that SQLite leaves in a page when it
rebalances a tree. Only VACUUM removes those, and it blocks writers for a time that grows with the file.
"""

import time
from collections import Counter

from sqlalchemy import Connection

from . import info
from .database import Database

_SMALL_STORE_BYTES = 32_000_000
_LARGE_STORE_INTERVAL_SECONDS = 24 * 3600


def note_deletion(connection: Connection, *, erasure: bool = False) -> None:
    """Call in the transaction that deletes, so that a crash cannot lose the need to scrub."""
    if connection.dialect.name == "sqlite":
        info.add(connection, "deletions", {"count": 1, "erasures": int(erasure)})


def scrub(database: Database) -> None:
    """Finish the noted deletions. A large store is rewritten once a day, and after every erasure."""
    with database.read() as connection:
        noted = Counter[str](info.get(connection, "deletions"))
        done = Counter[str](info.get(connection, "scrubbed"))
    if noted["count"] == done["vacuumed"]:
        return
    due = noted["erasures"] > done["erasures"] or time.time() - done["at"] > _LARGE_STORE_INTERVAL_SECONDS
    reached = {"logged": noted["count"]}
    if due or database.size() < _SMALL_STORE_BYTES:
        database.vacuum()
        reached |= {"vacuumed": noted["count"], "erasures": noted["erasures"], "at": int(time.time())}
    elif noted["count"] == done["logged"]:
        return
    database.empty_log()
    with database.write() as connection:
        # The greater of each, as another process may have got further meanwhile.
        info.put(connection, "scrubbed", Counter[str](info.get(connection, "scrubbed")) | Counter(reached))
