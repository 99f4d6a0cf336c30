import os
import stat
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from memkit import InvalidInput, MemkitError, MemoryManager, StorageError
from memkit.storage import info, schema
from memkit.storage.database import Database
from tests.support.servers import free_port
from tests.support.stores import sql, sqlite_only


@pytest.fixture
def database(db):
    with closing(Database(db)) as database:
        yield database


def test_the_migrations_build_exactly_the_declared_schema(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
        for table in schema.metadata.tables.values():  # which Alembic does not compare
            built = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert built == table.primary_key.columns.keys()


def test_a_store_from_a_newer_version_is_refused(db):
    sql(db, "UPDATE memkit_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer memkit"):
        MemoryManager(db)


@sqlite_only
def test_a_refused_store_is_not_changed_by_one_byte(db):
    sql(db, "UPDATE memkit_version SET version_num = '9999'")
    before = Path(db).read_bytes()
    with pytest.raises(StorageError):
        MemoryManager(db, embedder="default", vector_store="chroma")
    assert {path.name: path.read_bytes() for path in Path(db).parent.iterdir()} == {"memory.db": before}


def test_a_failed_transaction_leaves_nothing_and_frees_the_lock(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        info.put(connection, "first", 1)
        info.put(connection, "second", 1 / 0)
    with database.write() as connection:
        assert info.lock(connection, "first") is None


def test_a_read_sees_one_snapshot(database):
    with database.read() as reader:
        assert info.get(reader, "colour") is None
        with database.write() as writer:
            info.put(writer, "colour", "teal")
        assert info.get(reader, "colour") is None
    with database.read() as reader:
        assert info.get(reader, "colour") == "teal"


def test_a_database_error_quotes_no_stored_value(database):
    with pytest.raises(StorageError, match=r"(?i)unique") as caught, database.write() as connection:
        connection.execute(schema.info.insert(), [{"name": "private words", "value": "1"}] * 2)
    assert "private" not in str(caught.value)


def test_an_unreachable_server_is_named_without_its_password():
    with pytest.raises(StorageError, match=r"127\.0\.0\.1.*refused") as caught:
        MemoryManager(f"postgresql://app:hunter2@127.0.0.1:{free_port()}/store?password=hunter2")
    assert "hunter2" not in str(caught.value)


@sqlite_only
def test_new_files_are_readable_by_their_owner_alone(db, open_memory):
    usual = os.umask(0)
    try:
        open_memory(vector_store="chroma").update_state({"step": 1}, user_id="ada", session_id="s")
    finally:
        os.umask(usual)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path(db).parent.iterdir()}
    assert modes == {"memory.db": 0o600, "memory.db-wal": 0o600, "memory.db-shm": 0o600, "memory.db.chroma": 0o700}


@pytest.mark.parametrize("where", [":memory:", "sqlite://", "mysql://127.0.0.1/store", "://", "", "a\0b.db"])
def test_a_place_that_cannot_hold_a_store_is_refused(where):
    with pytest.raises(InvalidInput):
        MemoryManager(where)


def test_a_folder_is_not_a_store(tmp_path):
    with pytest.raises(StorageError, match="unable to open"):
        MemoryManager(tmp_path)


def test_a_closed_manager_says_so(memory):
    memory.close()
    with pytest.raises(MemkitError, match="closed"):
        memory.append("Hello", user_id="ada", session_id="s")
