"""The long-term tier, assembled."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from datetime import timedelta

from ..facts.catalogue import Catalogue
from ..facts.encoder import Encoder
from ..facts.fact import Fact
from ..facts.indexes import Indexes
from ..facts.learner import Learner
from ..llm import LanguageModel
from ..settings import Settings
from ..storage import facts, queue, tombstones, users
from ..storage.database import Database
from ..storage.queue import Job
from ..storage.tombstones import Tombstone
from ..storage.users import User
from .query import standalone_query
from .recaller import Recalled, Recaller
from .vector_stores import open_vector_store

Progress = Callable[[Sequence[str]], Iterable[str]]


class LongTermMemory:
    def __init__(self, database: Database, settings: Settings, llm: LanguageModel | None) -> None:
        self._database = database
        self._timeout = settings.recall_timeout
        self._encoder = Encoder(database, settings.embedder)
        self._encoder.announce()
        self._indexes = Indexes(database, self._encoder, settings.cache_bytes)
        self._store = open_vector_store(database, settings.vector_store)
        self._recaller = Recaller(settings, self._encoder, self._indexes, self._store)
        self.catalogue = Catalogue(database, settings, self._encoder)
        self.learner = Learner(database, settings, self._encoder, self._indexes, llm)

    def recall(self, user: User, query: str, jobs: Sequence[Job]) -> tuple[Recalled, list[str]]:
        """The facts for a prompt, and why memory is incomplete, if it is. `jobs` are the user's queued messages."""
        if self._timeout is None:
            return self._recall(user, query, jobs)
        timed_out = Recalled(), ["recall took longer than recall_timeout, so no facts were injected"]
        return _within(self._timeout, lambda: self._recall(user, query, jobs)) or timed_out

    def search(self, user_key: str, query: str, limit: int) -> list[Fact]:
        self.learner.catch_up(user_key)
        with self._database.read() as connection:
            user = users.get(connection, user_key)
        recalled = self._recaller.recall(user, standalone_query(query, ()), gated=False, most=limit)
        return [recalled.fact(candidate) for candidate in recalled.candidates[:limit]]

    def tombstones(self, user_key: str) -> list[Tombstone]:
        with self._database.read() as connection:
            return tombstones.load(connection, user_key)

    def evict(self, user_key: str) -> None:
        """After a deletion, clear it from this process's memory and from an external vector store."""
        self._indexes.drop(user_key)
        self.sync()

    def sync(self) -> None:
        """Bring an external vector store up to date with SQL, deletions included."""
        if not self._store.external:
            return
        with self._database.read() as connection:
            behind = users.unindexed(connection)
        for user_key in behind:
            index = self._indexes.current(user_key, self._encoder.load())
            self._store.sync(index)
            with self._database.write() as connection:
                users.mark_indexed(connection, user_key, index.version)

    def reindex(self, progress: Progress) -> int:
        model = self._encoder.load(take_over=True)
        with self._database.read() as connection:
            outdated = facts.owners_of_outdated(connection, model.generation)
        for user_key in progress(outdated):
            self._indexes.current(user_key, model)
        self.sync()
        return len(outdated)

    def warm_up(self) -> None:
        self._encoder.load()

    def close(self) -> None:
        self._store.close()
        self._indexes.clear()
        self._encoder.close()

    def _recall(self, user: User, query: str, jobs: Sequence[Job]) -> tuple[Recalled, list[str]]:
        gaps = []
        if jobs:
            self.learner.catch_up(user.key, jobs)
            with self._database.read() as connection:
                user = users.get(connection, user.key)
                left = queue.due(connection, user.key, due_by=math.inf, most=1)
            if left and left[0].seq <= jobs[-1].seq:
                gaps.append(f"some messages have not been learned from yet: {left[0].error or 'they are queued'}")
        return self._recaller.recall(user, query), gaps


def _within(limit: timedelta, work: Callable[[], tuple[Recalled, list[str]]]) -> tuple[Recalled, list[str]] | None:
    """The work's result, or None if it takes too long. It then finishes unobserved, which warms the caches."""
    result: Future[tuple[Recalled, list[str]]] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    thread = threading.Thread(target=run, name="memkit-recall")
    thread.start()
    thread.join(limit.total_seconds())
    return result.result() if result.done() else None
