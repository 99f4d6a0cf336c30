"""Chroma as the vector store, embedded or as a server. It is given ids and vectors, and never text."""

import os
import re
import threading
import uuid
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import numpy as np
from filelock import FileLock, Timeout

from ..errors import InvalidInput, MemkitError, StorageError, VectorStoreError, import_extra
from ..facts.index import UserIndex
from ..forking import ForkAware, unforked
from ..models.embedders import Floats
from ..storage import facts, info, users
from ..storage.database import Database
from .vector_stores import EMBEDDED_CHROMA, ExactScan, VectorStore

_NEAREST = 200
_SYNC_ROUNDS = 3
_TIMEOUT_SECONDS = 30
# The URL is recorded in the store and shown in its status, so it must hold no secret.
_SERVER_URL = re.compile(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?/?")
_ONE_PROCESS = (
    "Embedded Chroma serves one process. For several, run a Chroma server and give its URL as vector_store, "
    'or use vector_store="exact"'
)
# Managers in one process share a folder's lock, as they share Chroma's client for it.
_locks: weakref.WeakValueDictionary[tuple[int, Path], FileLock] = weakref.WeakValueDictionary()


class ChromaStore(VectorStore, ForkAware):
    """One collection for all users, with a mandatory filter: many small collections exhaust Chroma."""

    external = True

    def __init__(self, database: Database, where: str) -> None:
        self._chromadb = import_extra("chromadb", "chroma")
        if where != EMBEDDED_CHROMA and not _SERVER_URL.fullmatch(where):
            raise InvalidInput("a Chroma server's URL must be http[s]://host[:port], with no credentials or path")
        self._database = database
        self._where = where
        self._client: Any = None
        self._collections: dict[int, Any] = {}
        self._checked: weakref.WeakKeyDictionary[UserIndex, dict[str, int]] = weakref.WeakKeyDictionary()
        self._mutex = threading.RLock()
        self._owner = os.getpid()
        self._folder = self._lock = None
        with database.write() as connection:
            self._store_id = info.lock(connection, "id") or uuid.uuid4().hex
            info.put(connection, "id", self._store_id)
        if where == EMBEDDED_CHROMA:
            if database.path is None:
                raise InvalidInput(
                    "embedded Chroma lives beside a SQLite file; with PostgreSQL, give a Chroma server's URL"
                )
            self._folder = Path(f"{database.path}.chroma")
            self._lock = _lock_folder(self._folder)
        self.watch_forks()

    def cosines(self, index: UserIndex, query: Floats) -> Floats:
        positions = self._checked.get(index) or self._check(index)
        reached = self._nearest(index, query, positions)
        if len(reached) < min(len(positions), _NEAREST):
            # Chroma lost some, or cannot reach them: its graph falls apart where many users have the same vector.
            self._check(index)
            return ExactScan().cosines(index, query)
        cosines = np.full(len(index.rows), min(reached.values(), default=0), np.float32)
        cosines[list(reached)] = list(reached.values())
        return cosines

    def sync(self, user_key: str) -> None:
        # If the facts change meanwhile, this may put back what another process has just deleted. So it looks again,
        # and records the version that it wrote even if that is a step back, which leaves the user for the next pass.
        for _ in range(_SYNC_ROUNDS):
            with self._database.read() as connection:
                version = users.get(connection, user_key).version
                generation = (info.get(connection, "embedder") or {"generation": 0})["generation"]
                vectors = facts.vectors(connection, user_key, generation)
            self._hold(user_key, generation, {_entry_id(user_key, id_, vector): vector for id_, vector in vectors})
            with self._database.write() as connection:
                users.mark_indexed(connection, user_key, version)
                if users.get(connection, user_key).version == version:
                    return

    def close(self) -> None:
        with unforked, self._mutex:
            if self._owner == os.getpid():
                if self._client is not None:
                    self._client.close()
                if self._lock:
                    self._lock.release()
            self._client = self._lock = None
            self._collections = {}

    def after_fork(self) -> None:
        if self._folder is None:  # a server's sockets must not be shared with the parent
            self._client, self._collections, self._owner = None, {}, os.getpid()

    @contextmanager
    def _using(self, generation: int) -> Iterator[Any]:
        if self._owner != os.getpid():
            raise StorageError(f"{self._folder} was opened before this process forked. {_ONE_PROCESS}")
        try:
            with unforked:
                with self._mutex:
                    if (collection := self._collections.get(generation)) is None:
                        collection = self._open(generation)
                        self._collections = {generation: collection}
                yield collection
        except MemkitError:
            raise
        except Exception as error:
            self._collections = {}
            place = self._folder or self._where
            raise VectorStoreError(f"the Chroma index at {place} failed; the facts are safe in SQL: {error}") from error

    def _open(self, generation: int) -> Any:
        if self._client is None:
            settings = self._chromadb.Settings(anonymized_telemetry=False)
            if self._folder:
                self._client = self._chromadb.PersistentClient(str(self._folder), settings)
            else:
                url = urlsplit(self._where)
                secure = url.scheme == "https"
                port = url.port or (443 if secure else 80)
                # Chroma's client waits for ever, in its constructor too, and has no setting to change that.
                httpx.get(f"{url.scheme}://{url.netloc}/api/v2/heartbeat", timeout=_TIMEOUT_SECONDS)
                self._client = self._chromadb.HttpClient(url.hostname, port, secure, settings=settings)
                self._client._server._session.timeout = _TIMEOUT_SECONDS
        # A collection's dimension is fixed, so each embedder gets its own, and earlier ones go.
        prefix = f"memkit-{self._store_id}-"
        for old in self._client.list_collections():
            if old.name.startswith(prefix) and int(old.name.removeprefix(prefix)) < generation:
                self._client.delete_collection(old.name)
        return self._client.get_or_create_collection(
            f"{prefix}{generation}", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
        )

    def _check(self, index: UserIndex) -> dict[str, int]:
        """Where each entry is in the index. Chroma is mended from SQL, as the index itself may be out of date."""
        rows = enumerate(index.rows)
        positions = {_entry_id(index.user_key, row.id, row.vector): n for n, row in rows if row.forgotten_at is None}
        with self._using(index.generation) as collection:
            held = _held(collection, index.user_key)
        if held != positions.keys():
            self.sync(index.user_key)
        self._checked[index] = positions
        return positions

    def _nearest(self, index: UserIndex, query: Floats, positions: dict[str, int]) -> dict[int, float]:
        with self._using(index.generation) as collection:
            found = collection.query(
                query_embeddings=[query], n_results=_NEAREST, where={"user": index.user_key}, include=["distances"]
            )
        nearest = zip(found["ids"][0], found["distances"][0], strict=True)
        return {positions[id_]: 1 - distance for id_, distance in nearest if id_ in positions}

    def _hold(self, user_key: str, generation: int, wanted: dict[str, bytes]) -> None:
        with self._using(generation) as collection:
            held = _held(collection, user_key)
            stale, missing = list(held - wanted.keys()), list(wanted.keys() - held)
            step = self._client.get_max_batch_size()
            for start in range(0, len(stale), step):
                collection.delete(ids=stale[start : start + step])
            for start in range(0, len(missing), step):
                ids = missing[start : start + step]
                vectors = np.array([np.frombuffer(wanted[id_], "<f2") for id_ in ids], np.float32)
                collection.upsert(ids=ids, embeddings=vectors, metadatas=[{"user": user_key}] * len(ids))


def _entry_id(user_key: str, fact_id: str, vector: bytes) -> str:
    """The checksum gives an edited fact a new id, so comparing ids finds every difference."""
    return f"{user_key}{fact_id}{zlib.crc32(vector):08x}"


def _held(collection: Any, user_key: str) -> set[str]:
    return set(collection.get(where={"user": user_key}, include=[])["ids"])


def _lock_folder(folder: Path) -> FileLock:
    lock = _locks.setdefault((os.getpid(), folder), FileLock(folder / "memkit.lock", timeout=0, thread_local=False))
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise StorageError(f"another process has {folder} open. {_ONE_PROCESS}") from None
    except OSError as error:
        raise StorageError(f"cannot use {folder}: {error.strerror}") from error
    return lock
