"""Threads, files, memory, sockets and imports."""

import os
import subprocess
import sys
import threading
from datetime import timedelta

import psutil
import pytest

from memkit import MemoryManager
from tests.support.processes import in_process
from tests.support.stores import PATIENCE, embed, sqlite_only, texts

HERE = {"user_id": "ada", "session_id": "s"}


def run_script(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def chat_and_close(db, vector_store):
    def refuse_network(name, _):
        if name in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
            attempts.append(name)
            raise OSError("no network in this test")

    attempts, before = [], set(threading.enumerate())
    sys.addaudithook(refuse_network)
    with MemoryManager(db, vector_store=vector_store, recall_timeout=timedelta(seconds=PATIENCE)) as memory:
        memory.start_sweeper()
        for n in range(30):
            memory.record(memory.build_prompt(f"My locker is number {n}.", **HERE), "Noted.")
        assert memory.search("locker", user_id="ada")
        assert set(threading.enumerate()) > before
    process = psutil.Process()
    assert [file.path for file in process.open_files() if file.path.startswith(db) and ".chroma" not in file.path] == []
    return attempts, process.net_connections(), [thread.name for thread in set(threading.enumerate()) - before]


@sqlite_only
@pytest.mark.parametrize("vector_store", ["exact", "chroma"])
def test_nothing_reaches_for_the_network_and_close_leaves_no_thread(db, vector_store):
    embed(["so that the model is in the cache"])
    assert in_process(chat_and_close, db, vector_store) == ([], [], [])


@sqlite_only
def test_a_script_that_never_closes_exits_in_the_middle_of_a_backlog_and_loses_nothing(db, open_memory):
    script = """if True:
        import sys, time
        from memkit import MemoryManager

        memory = MemoryManager(sys.argv[1], session_ttl=None)
        memory.append("I play the oboe.", user_id="ada", session_id="s")
        memory.append([f"I planted {n} tulips." for n in range(20_000)], user_id="bulk", session_id="s")
        memory.start_sweeper()
        while not memory.status().facts:
            time.sleep(0.05)
    """
    run_script(script, db)
    memory = open_memory()
    assert memory.status().pending > 0
    assert memory.status().messages == 20_001
    assert texts(memory.facts(user_id="ada")) == ["I play the oboe."]


@sqlite_only
def test_a_write_succeeds_when_no_thread_can_be_started(memory, monkeypatch, caplog):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    memory.append("I play the oboe.", **HERE)
    assert "can't start new thread" in caplog.text
    assert texts(memory.facts(user_id="ada")) == ["I play the oboe."]


@sqlite_only
@pytest.mark.parametrize("vector_store", ["exact", "chroma"])
def test_more_users_take_no_more_files_and_no_more_than_the_cache_allows(open_memory, vector_store):
    def serve(users):
        for user in map(str, users):
            memory.remember(f"My locker is number {user}.", user_id=user)
            assert texts(memory.search("locker", user_id=user)) == [f"My locker is number {user}."]
        return psutil.Process(os.getpid()).num_fds()

    memory = open_memory(vector_store=vector_store, cache_bytes=100_000)
    files = serve(range(5))
    assert serve(range(5, 50)) < files + 15
    cached = list(memory._memory._indexes._cache.values())
    assert 1 < len(cached) < 50
    assert sum(index.nbytes() for index in cached) <= 100_000
    assert texts(memory.search("locker", user_id="0")) == ["My locker is number 0."]


@sqlite_only
def test_sessions_need_no_model_and_a_missing_extra_says_how_to_install_it(db):
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["torch", "chromadb", "sentence_transformers", "psycopg"]))
        from memkit import MemoryManager, MissingExtra

        with MemoryManager(sys.argv[1]) as memory:
            memory.record(memory.build_prompt("Hello", user_id="priya", session_id="s"), "Hi", learn=False)
            memory.sweep()
            memory.erase(user_id="priya")
        assert "onnxruntime" not in sys.modules
        for options in ({"vector_store": "chroma"}, {"embedder": "a-model"}, {"where": "postgresql://127.0.0.1:1/x"}):
            try:
                with MemoryManager(**{"where": sys.argv[1]} | options) as memory:
                    memory.warm_up()
            except MissingExtra as error:
                print(error)
    """
    errors = run_script(script, db).splitlines()
    for error, extra in zip(errors, ["chroma", "sentence-transformers", "postgres"], strict=True):
        assert f'pip install ".[{extra}]"' in error
