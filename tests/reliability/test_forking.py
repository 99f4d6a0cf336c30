"""A fork after first use, as under gunicorn's --preload. Each parent is itself a clean process."""

import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

from filelock import FileLock

from memkit import MemoryManager
from memkit.forking import unforked
from tests.support.processes import forked, in_process, started
from tests.support.stores import PATIENCE, eventually, sql, texts

QUEUED = "SELECT seq FROM memkit_pending JOIN memkit_users USING (user_key) WHERE user_id ="


def serve(memory, user):
    memory.append("I moved to Porto last March.", user_id=user, session_id="s")
    eventually(lambda: sql(memory.settings.db, f"{QUEUED} '{user}'") == [])  # so a background thread runs here too
    known = texts(memory.build_prompt("Hello", user_id="early", session_id="other").facts)
    memory.close()
    return known


def fork_while_busy(db):
    with MemoryManager(db, recall_timeout=timedelta(seconds=PATIENCE)) as memory, ExitStack() as children:
        memory.remember("I play the oboe.", user_id="early", pinned=True)
        memory.build_prompt("Hello", user_id="early", session_id="s")
        memory.start_sweeper(timedelta(milliseconds=10))
        results = []
        for n in range(3):
            memory.append("I adopted a cat yesterday.", user_id=f"parent {n}", session_id="s")
            results.append(children.enter_context(started(serve, memory, f"child {n}", context=forked)))
            time.sleep(0.12)  # so that the next fork finds the parent learning
        assert [result() for result in results] == [["I play the oboe."]] * 3
        return {user: len(memory.search("home", user_id=user)) for user in memory.users()}


def test_parent_and_children_all_go_on_working(db):
    users = ["early", *(f"{side} {n}" for side in ("parent", "child") for n in range(3))]
    assert in_process(fork_while_busy, db) == dict.fromkeys(users, 1)


def outlive_the_parents_manager(db):
    def child():
        memory.append("before", user_id="ada", session_id="s", learn=False)
        barrier.wait(PATIENCE)
        barrier.wait(PATIENCE)
        memory.append("after", user_id="ada", session_id="s", learn=False)

    memory, barrier = MemoryManager(db), forked.Barrier(2)
    memory.append("first", user_id="ada", session_id="s", learn=False)
    with started(child, context=forked) as result:
        barrier.wait(PATIENCE)
        memory.close()  # SQLite deletes its log here, unless the child holds a lock of its own
        barrier.wait(PATIENCE)
        result()


def test_a_childs_writes_survive_the_parent_closing_the_store(db):
    in_process(outlive_the_parents_manager, db)
    assert sql(db, "SELECT count(*) FROM memkit_messages") == [(3,)]


def fork_twice_from_inside():
    barrier = threading.Barrier(2)

    def embed_with_a_process(_):
        with unforked:
            barrier.wait(PATIENCE)
            if (pid := os.fork()) == 0:
                os._exit(7)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    with ThreadPoolExecutor() as pool:
        return list(pool.map(embed_with_a_process, range(2)))


def fork_while_a_model_call_needs_other_libraries(folder):
    def model_call():
        with unforked, ThreadPoolExecutor() as pool:
            inside.set()
            time.sleep(0.3)  # by now the fork is waiting
            with FileLock(folder / "download.lock"):
                return pool.submit(logging.getLogger, "new").result().name

    inside = threading.Event()
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(model_call)
        inside.wait(PATIENCE)
        return in_process(str, 7, context=forked), calling.result()


def test_a_waiting_fork_holds_no_lock_that_a_model_call_needs(tmp_path):
    assert in_process(fork_while_a_model_call_needs_other_libraries, tmp_path) == ("7", "new")


def test_two_model_calls_that_fork_do_not_wait_for_each_other():
    assert in_process(fork_twice_from_inside) == [7, 7]
