"""Looking inside a store, and getting between it and its embedder."""

import functools
import threading
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import text
from tenacity import retry, stop_after_delay, wait_fixed

from memkit.models.embedders import DEFAULT, load_embedder
from memkit.storage.database import Database
from tests.support.servers import Postgres, running

PATIENCE = 60  # seconds after which a test counts as hung

sqlite_only = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """An empty store on each database in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "memory.db")
    return running(Postgres, request.config).new_database()


def sql(db, statement):
    """Run one statement, and return its rows."""
    with closing(Database(db)) as database, database.write() as connection:
        result = connection.execute(text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


def bytes_on_disk(db):
    """Everything in the store's folder: the SQLite file, its log, and embedded Chroma.

    Closing a file drops this process's locks on it, so call this only while no other process has the store open.
    """
    return b"\n".join(path.read_bytes() for path in Path(db).parent.rglob("*") if path.is_file())


def texts(facts):
    return [fact.text for fact in facts]


def contents(messages):
    return [message["content"] for message in messages]


@retry(stop=stop_after_delay(PATIENCE), wait=wait_fixed(0.02), reraise=True)
def eventually(condition):
    assert condition()


@functools.cache
def _real_model():
    return load_embedder(DEFAULT)


def embed(batch):
    """The default model as a function. It is loaded once, which suits a test that reopens its store often."""
    return [encoded.vector for encoded in _real_model().encode(batch)]


class Tripwire:
    """The real embedder, except that `action` runs first whenever a text contains `word`."""

    def __init__(self, word, action):
        self.word, self.action, self.trips = word, action, 0

    def __call__(self, batch):
        if self.word is not None and any(self.word in item for item in batch):
            self.trips += 1
            self.action()
        return embed(batch)


class Pause:
    """An action that holds up its callers until the `with` block ends."""

    def __init__(self):
        self._reached, self._over = threading.Event(), threading.Event()

    def __call__(self):
        self._reached.set()
        self._over.wait(PATIENCE)

    def wait_until_reached(self):
        assert self._reached.wait(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._over.set()


def break_down():
    raise RuntimeError("an error from elsewhere, which might quote private words")
