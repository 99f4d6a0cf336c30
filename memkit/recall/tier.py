"""The long-term tier, assembled."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from ..errors import VectorStoreError
from ..facts.catalogue import Catalogue
from ..facts.encoder import Encoder
from ..facts.fact import Fact
from ..facts.indexes import Indexes
from ..facts.learner import Learner
from ..forking import ForkAware
from ..llm import LanguageModel
from ..settings import Settings
from ..storage import facts, queue, tombstones, users
from ..storage.database import Database
from ..storage.queue import Job
from ..storage.tombstones import Tombstone
from ..storage.users import User
from .query import standalone_query
from .recaller import Recalled, Recaller
from .vector_stores import ExactScan, open_vector_store

Progress = Callable[[Sequence[str]], Iterable[str]]

_RECALL_THREADS = 32


class LongTermMemory(ForkAware):
    def __init__(self, database: Database, settings: Settings, llm: LanguageModel | None) -> None:
        self._database = database
        self._timeout = settings.recall_timeout
        self._encoder = Encoder(database, settings.embedder)
        self._encoder.announce()
        self._indexes = Indexes(database, self._encoder, settings.cache_bytes)
        self._store = open_vector_store(database, settings.vector_store)
        self._recaller = Recaller(settings, self._encoder, self._indexes, self._store)
        self._scanner = Recaller(settings, self._encoder, self._indexes, ExactScan())
        self.catalogue = Catalogue(database, settings, self._encoder)
        self.learner = Learner(database, settings, self._encoder, self._indexes, llm)
        self.after_fork()
        self.watch_forks()

    def after_fork(self) -> None:
        self._threads = ThreadPoolExecutor(_RECALL_THREADS, "memkit-recall")  # started only under recall_timeout

    def recall(self, user: User, query: str, jobs: Sequence[Job]) -> tuple[Recalled, list[str]]:
        """The facts for a prompt, and why memory is incomplete, if it is. `jobs` are the user's queued messages."""
        if self._timeout is None:
            return self._recall(user, query, jobs)
        # One that is already running when time is up finishes unobserved, which warms the caches.
        recalling = self._threads.submit(self._recall, user, query, jobs)
        if wait([recalling], self._timeout.total_seconds()).done:
            return recalling.result()
        recalling.cancel()
        return Recalled(), ["recall took longer than recall_timeout, so no facts were injected"]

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
        self._store.sync(user_key)

    def sync(self, stopped: Callable[[], bool] = lambda: False) -> None:
        """Bring an external vector store up to date with SQL, deletions included."""
        if not self._store.external:
            return
        with self._database.read() as connection:
            behind = users.unindexed(connection)
        for user_key in behind:
            if not stopped():
                self._store.sync(user_key)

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
        self._threads.shutdown()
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
        try:
            return self._recaller.recall(user, query), gaps
        except VectorStoreError as error:
            return self._scanner.recall(user, query), [*gaps, f"the facts were scanned in SQL instead: {error}"]
