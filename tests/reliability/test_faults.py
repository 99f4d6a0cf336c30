"""Crashes, full disks, damaged files and restarts."""

import os
import resource
import signal
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import Engine, event

from memkit import MemoryManager, StorageError
from memkit.facts import learner
from tests.support.processes import forked, in_process
from tests.support.servers import Postgres, running
from tests.support.stores import contents, embed, sql, sqlite_only, texts

HERE = {"user_id": "ada", "session_id": "s"}
FACTS = ["I play the oboe.", "I am allergic to peanuts."]


def live_until_commit(db, user, fatal):
    """Store, learn and delete a session, but die just before the `fatal`-th commit that changes anything."""
    commits, changes = count(1), []

    @event.listens_for(Engine, "before_cursor_execute")
    def watch(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE", "VACUUM")):
            changes.append(statement)

    @event.listens_for(Engine, "commit")
    def die(_):
        if changes and next(commits) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        changes.clear()

    with MemoryManager(db) as memory:
        memory._worker.stop()
        memory.append(FACTS, user_id=user, session_id="s")
        memory.delete_session(user_id=user, session_id="s")
    return True


def test_a_kill_before_any_commit_loses_nothing_acknowledged_and_doubles_nothing(db, open_memory):
    memory = open_memory()
    memory.warm_up()
    for fatal in count(1):
        with suppress(EOFError):
            if in_process(live_until_commit, db, f"user {fatal}", fatal):
                break
    assert fatal > 5
    sql(db, "UPDATE memkit_users SET claim_until = 0")
    memory.sweep()
    assert memory.users() == sorted(f"user {n}" for n in range(2, fatal + 1))  # the first died inside `append`
    assert [texts(memory.facts(user_id=user)) for user in memory.users()] == [FACTS] * (fatal - 1)
    assert (memory.status().pending, memory.status().sessions) == (0, 1)  # the second never deleted its session


def die_holding_a_claim(db):
    def embed_or_die(batch):
        if FACTS[0] in batch:
            os.kill(os.getpid(), signal.SIGKILL)
        return embed(batch)

    learner._LEASE_SECONDS = 1
    with MemoryManager(db, embedder=embed_or_die) as memory:
        memory.append(FACTS, **HERE)
        memory.flush()


def test_a_dead_workers_claim_lapses(db, open_memory):
    with pytest.raises(EOFError):
        in_process(die_holding_a_claim, db)
    assert sql(db, "SELECT count(claim) FROM memkit_users") == [(1,)]
    memory = open_memory(embedder=embed)
    memory.flush()
    assert (memory.status().pending, memory.status().facts) == (0, 2)


def fill_the_disk(db):
    with MemoryManager(db) as memory:
        _, usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, usual))
        stored = 0
        with pytest.raises(StorageError, match=r"memory\.db: .*disk"):
            while True:
                memory.append(["x" * 20_000] * 3, **HERE, learn=False)
                stored += 3
        assert len(memory.history(**HERE)) == stored > 0
        resource.setrlimit(resource.RLIMIT_FSIZE, (usual, usual))
        memory.append("There is room again.", **HERE, learn=False)
    return stored + 1


@sqlite_only
def test_a_full_disk_refuses_a_whole_write_and_the_manager_recovers(db, open_memory):
    stored = in_process(fill_the_disk, db)
    assert len(open_memory().history(**HERE)) == stored
    assert sql(db, "PRAGMA integrity_check") == [("ok",)]


def use_a_read_only_file():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other accounts
        db = Path(folder, "memory.db")
        with MemoryManager(db) as memory:
            memory.append("Hello", **HERE, learn=False)
            memory.history(**HERE)
        db.chmod(0o444)
        os.chmod(folder, 0o777)
        return in_process(read_and_try_to_write, db, context=forked)


def read_and_try_to_write(db):
    if os.geteuid() == 0:  # who could write to anything
        os.setuid(65534)
    with MemoryManager(db) as memory:
        with pytest.raises(StorageError, match="readonly"):
            memory.append("Refused", **HERE)
        return contents(memory.history(**HERE))


def test_a_read_only_file_can_be_read_and_names_the_cause_on_a_write():
    assert in_process(use_a_read_only_file) == ["Hello"]


@sqlite_only
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"Shopping list: eggs, flour\n" * 200, "not a database"),
        (lambda data: data[: len(data) // 2], "malformed"),
        (lambda data: data.replace(b"private words", b"private \xff\xfe\xffds"), "decode"),
        (lambda data: data.replace(b"private words", b"private \0\0\0\0\0"), "damaged"),
    ],
)
def test_a_damaged_file_is_reported_without_its_text_and_left_as_it_is(db, open_memory, damage, cause):
    with MemoryManager(db, session_ttl=None) as memory:
        memory.append("private words", **HERE, learn=False)
    Path(db).write_bytes(damaged := damage(Path(db).read_bytes()))
    with pytest.raises(StorageError, match=cause) as caught, MemoryManager(db) as memory:
        memory.history(**HERE)
    assert "private" not in str(caught.value)
    assert Path(db).read_bytes() == damaged


def test_the_same_manager_works_again_after_postgresql_restarts(postgres_url, open_memory, pytestconfig):
    server, memory = running(Postgres, pytestconfig), open_memory(postgres_url)
    memory.append(FACTS[0], **HERE)
    server.stop()
    try:
        with pytest.raises(StorageError, match="refused"):
            memory.append("Never stored", **HERE)
    finally:
        server.start()
    memory.append(FACTS[1], **HERE)
    assert contents(memory.history(**HERE)) == texts(memory.facts(user_id="ada")) == FACTS


def test_connections_that_the_server_dropped_while_idle_are_replaced_unnoticed(postgres_url, open_memory):
    memory = open_memory(postgres_url)
    memory.append("Hello", **HERE, learn=False)
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    assert sql(postgres_url, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
    assert contents(memory.history(**HERE)) == ["Hello"]
