"""A cache of users' indexes, bounded in bytes, that follows every process's writes by version."""

import threading

from cachetools import LRUCache

from ..forking import unforked
from ..storage import facts, users
from ..storage.database import Database
from ..storage.facts import FactRow
from ..storage.users import User
from .encoder import Encoder, Model
from .index import UserIndex

_REEMBED_BATCH = 256


class Indexes:
    def __init__(self, database: Database, encoder: Encoder, max_bytes: int) -> None:
        self._database = database
        self._encoder = encoder
        # A user who alone exceeds the bound displaces everyone else, and is not reloaded on every call.
        self._cache: LRUCache[str, UserIndex] = LRUCache(max_bytes, lambda index: min(index.nbytes(), max_bytes))
        self._lock = threading.Lock()

    def get(self, user: User, model: Model) -> UserIndex:
        """An index at least as new as `user`, which the caller has just read."""
        with unforked, self._lock:
            index = self._cache.get(user.key)
        if index and index.generation == model.generation and index.version >= user.version:
            return index
        with self._database.read() as connection:
            self._encoder.confirm(connection, model)
            user = users.get(connection, user.key)
            if index is None or index.generation != model.generation or index.version < user.reload_version:
                index = UserIndex.empty(user.key, model.generation, model.heads)
            rows = facts.load(connection, user.key, since=index.version)
        if outdated := [row for row in rows if row.generation != model.generation]:
            self._reembed(user.key, outdated, model)
            return self.get(user, model)
        index = index.updated(rows, user.version, model.heads)
        if self._cache.maxsize:
            with unforked, self._lock:
                self._cache[user.key] = index
        return index

    def current(self, user_key: str, model: Model) -> UserIndex:
        with self._database.read() as connection:
            user = users.get(connection, user_key)
        return self.get(user, model)

    def drop(self, user_key: str) -> None:
        with unforked, self._lock:
            self._cache.pop(user_key, None)

    def clear(self) -> None:
        with unforked, self._lock:
            self._cache.clear()

    def _reembed(self, user_key: str, rows: list[FactRow], model: Model) -> None:
        """Each batch commits alone, so an interrupted reindex resumes where it stopped."""
        for start in range(0, len(rows), _REEMBED_BATCH):
            batch = rows[start : start + _REEMBED_BATCH]
            embedded = model.embed(batch)
            with self._database.write() as connection:
                user = users.lock(connection, user_key)
                self._encoder.confirm(connection, model)
                # One that changed meanwhile is left for the next pass.
                same = [
                    new
                    for old, new in zip(batch, embedded, strict=True)
                    if facts.get(connection, user_key, old.id) == old
                ]
                facts.save(connection, user, changed=same)
