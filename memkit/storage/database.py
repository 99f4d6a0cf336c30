"""Connections and transactions, on SQLite or PostgreSQL."""

import os
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from ..errors import InvalidInput, MemkitError, StorageError, import_extra
from ..forking import ForkAware, unforked
from . import migrations

_BUSY_SECONDS = 120
# PostgreSQL quotes row values after the first line, and sqlite3 quotes text that it cannot decode.
_QUOTED_VALUES = re.compile(r"(?:\n| with text ').*", re.DOTALL)
_creating = threading.Lock()


class _Busy(StorageError):
    """SQLite gave up without using its own busy timeout."""


_patiently = retry(
    retry=retry_if_exception_type(_Busy), wait=wait_random(0.005, 0.05), stop=stop_after_delay(30), reraise=True
)


class Database(ForkAware):
    """Opens a store, creating or upgrading it. A transaction must never span a model call."""

    def __init__(self, where: str) -> None:
        url = _parse(where)
        self.path = Path(url.database) if url.drivername.startswith("sqlite") and url.database else None
        self.name = str(self.path or url.set(query={}).render_as_string(hide_password=True))
        self._closed = False
        # SQLite has one writer. Threads queue here, which is fairer and quicker than its busy handler.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.path else nullcontext()
        options: dict[str, Any] = {"pool_pre_ping": True, "max_overflow": 10, "pool_timeout": None}
        options["isolation_level"] = "READ COMMITTED"  # writers read again after locking, whatever the server's default
        if self.path:
            _create_private(self.path)
            options = {"max_overflow": -1, "connect_args": {"timeout": _BUSY_SECONDS, "isolation_level": None}}
        self._engine = create_engine(url, hide_parameters=True, **options)
        if self.path:
            event.listen(self._engine, "connect", _configure_sqlite)
        self.watch_forks()
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent snapshot."""
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection
            connection.commit()  # psycopg discards its prepared statements on a rollback

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing. Change a user's rows only after locking the user, as PostgreSQL has many writers."""
        with unforked, self._writer, self._connect() as connection:
            if self.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def size(self) -> int:
        """Bytes in use, in the whole database."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with self._connect() as connection:
            size = connection.exec_driver_sql(query if self.path else "SELECT pg_database_size(current_database())")
            return int(size.scalar_one())

    def vacuum(self) -> None:
        """Rewrite the SQLite file from its live rows."""
        with unforked, self._writer, self._connect() as connection:
            connection.exec_driver_sql("VACUUM")

    @_patiently
    def empty_log(self) -> None:
        """Move SQLite's write-ahead log into the main file and truncate it."""
        with self._connect() as connection:
            # A waiting checkpoint holds up every writer, so it waits briefly and is tried again.
            connection.exec_driver_sql("PRAGMA busy_timeout=50")
            try:
                blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}")
        if blocked:
            raise _Busy(f"the rows are deleted, but another connection keeps them in the log of {self.name}; try again")

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()

    def before_fork(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        if self._closed:
            raise MemkitError("this MemoryManager is closed")
        try:
            with unforked, self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            cause = _QUOTED_VALUES.sub("", str(error.orig))
            busy = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            raise (_Busy if busy else StorageError)(f"cannot use {self.name}: {cause}") from None

    @_patiently
    def _prepare(self) -> None:
        with self.read() as connection:
            current = migrations.is_current(connection)  # refuses a newer store before anything is written
        if self.path:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if not current:
            with self.write() as connection:
                migrations.upgrade(connection)


def _parse(where: str) -> URL:
    if "\0" in where:
        raise InvalidInput("the database's path or URL must not contain NUL")
    try:
        url = make_url(where) if "://" in where else URL.create("sqlite", database=where)
    except (ArgumentError, ValueError):
        raise InvalidInput("the database is neither a path nor a valid SQLAlchemy URL") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        import_extra("psycopg", "postgres")
        return url.set(drivername="postgresql+psycopg")
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise InvalidInput(f"memkit runs on SQLite, or PostgreSQL through psycopg, not on {url.drivername}")
    if not url.database or ":memory:" in url.database:
        raise InvalidInput("an in-memory database cannot be shared between threads; use a file in a temporary folder")
    return url.set(database=os.path.abspath(os.path.expanduser(url.database)))


def _create_private(path: Path) -> None:
    """SQLite gives its side files the main file's permissions."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Closing any descriptor of a file that SQLite has open would drop this process's locks on it.
        with unforked, _creating:
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StorageError(f"cannot create {path}: {error.strerror}") from error


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA secure_delete=ON")
    connection.execute("PRAGMA synchronous=FULL")
