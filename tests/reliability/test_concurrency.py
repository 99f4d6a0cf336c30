"""Threads, coroutines and processes on one store."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

from memkit import InvalidInput, MemoryManager
from tests.support.processes import fresh, in_process, started
from tests.support.stores import PATIENCE, Pause, Tripwire, contents, embed, sql, sqlite_only, texts

HERE = {"user_id": "anselm", "session_id": "s"}


def at_once(function, times=8):
    barrier = threading.Barrier(times)

    def run(n):
        barrier.wait(PATIENCE)
        return function(n)

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(run, range(times)))


def open_and_say(db, n, barrier):
    barrier.wait(PATIENCE)
    with MemoryManager(db) as memory:
        with pytest.raises(InvalidInput, match="JSON"):
            memory.append(["Never stored", {"role": "user", "content": "Hello", "extra": object()}], **HERE)
        for message_id in (f"own {n}", "retried by all"):
            memory.append({"role": "user", "content": "I play the oboe.", "id": message_id}, **HERE)
        return texts(memory.facts(user_id="anselm"))


def test_eight_processes_open_a_new_store_together_and_make_one_fact(db, open_memory):
    barrier = fresh.Barrier(8)
    with ExitStack() as stack:
        results = [stack.enter_context(started(open_and_say, db, n, barrier)) for n in range(8)]
        assert [result() for result in results] == [["I play the oboe."]] * 8
    memory = open_memory()
    [fact] = memory.facts(user_id="anselm")
    assert sorted(fact.sources) == [*(f"own {n}" for n in range(8)), "retried by all"]
    assert contents(memory.history(**HERE)) == ["I play the oboe."] * 9


def test_threads_open_a_new_store_together(open_memory):
    at_once(lambda n: open_memory().append("Hello", user_id=str(n), session_id="s", learn=False))
    assert open_memory().users() == list("01234567")


def test_turns_from_many_threads_are_each_stored_once_and_whole(memory):
    def talk(n):
        for turn in range(5):
            prompt = memory.build_prompt(f"Question {n}.{turn}", **HERE)
            memory.record(prompt, f"Answer {n}.{turn}", learn=False)
            memory.update_state({f"{n}.{turn}": True}, **HERE)

    at_once(talk)
    said = contents(memory.history(**HERE))
    assert [text.replace("Question", "Answer") for text in said[::2]] == said[1::2]
    assert len(set(said)) == len(said) == 80
    assert len(memory.state(**HERE)) == 40


def test_adding_the_same_fact_from_many_threads_makes_one(memory):
    assert len(set(at_once(lambda _: memory.remember("I keep bees.", user_id="anselm").id))) == 1


def test_workers_that_flush_together_extract_a_message_once(open_memory):
    embedder = Tripwire("oboe", lambda: None)
    workers = [open_memory(embedder=embedder) for _ in range(4)]
    for worker in workers:
        worker.warm_up()
    workers[0].append("I play the oboe.", **HERE)
    at_once(lambda n: workers[n].flush(), times=4)
    assert embedder.trips == 1


def test_a_worker_whose_claim_lapsed_cannot_store_its_facts_a_second_time(db, open_memory):
    with Pause() as pause:
        slow = open_memory(embedder=Tripwire("oboe", pause))
        slow.append("I play the oboe.", **HERE)
        pause.wait_until_reached()
        sql(db, "UPDATE memkit_users SET claim_until = 0")
        quick = open_memory(embedder=embed)
        [fact] = quick.facts(user_id="anselm")
        quick.edit(fact.id, user_id="anselm", text="I drive a tram.")
    slow.close()
    assert texts(quick.facts(user_id="anselm", include_replaced=True)) == ["I drive a tram."]


def swap_facts(db):
    with MemoryManager(db) as memory:
        memory.forget(memory.facts(user_id="anselm")[0].id, user_id="anselm")
        memory.remember("I play the tuba.", user_id="anselm")


def test_another_processes_new_and_forgotten_facts_show_on_the_next_call(db, memory):
    memory.remember("I play the oboe.", user_id="anselm")
    assert texts(memory.search("music", user_id="anselm")) == ["I play the oboe."]
    in_process(swap_facts, db)
    assert texts(memory.search("music", user_id="anselm")) == ["I play the tuba."]


def test_a_slow_model_holds_up_no_write_and_no_transaction(db, open_memory):
    with Pause() as pause:
        memory = open_memory(embedder=Tripwire("oboe", pause))
        memory.append("I play the oboe.", **HERE)
        pause.wait_until_reached()
        for _ in range(4):
            memory.append("I am allergic to peanuts.", **HERE)
        if "://" in db:
            assert sql(db, "SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'") == []
        memory.erase(user_id="someone")  # on SQLite this waits for every reader and writer
        assert memory.status().pending == 5
    memory.flush()
    assert texts(memory.facts(user_id="anselm")) == ["I play the oboe.", "I am allergic to peanuts."]


@sqlite_only
def test_the_event_loop_runs_while_a_prompt_waits_for_the_embedder(open_memory):
    async def chat():
        with pause:
            building = asyncio.create_task(memory.abuild_prompt("Which instrument do I play?", **HERE))
            await asyncio.to_thread(pause.wait_until_reached)
            await memory.aappend("Hello", user_id="freya", session_id="s", learn=False)
            assert not building.done()
        return await building

    memory = open_memory(embedder=Tripwire("instrument", pause := Pause()))
    memory.remember("I play the oboe.", user_id="anselm", pinned=True)
    assert texts(asyncio.run(chat()).facts) == ["I play the oboe."]


@sqlite_only
def test_after_recall_timeout_the_prompt_comes_without_facts_and_says_so(open_memory):
    with Pause() as pause:
        memory = open_memory(embedder=Tripwire("instrument", pause), recall_timeout=timedelta(milliseconds=50))
        memory.remember("I play the oboe.", user_id="anselm", pinned=True)
        prompt = memory.build_prompt("Which instrument do I play?", **HERE)
    assert (prompt.facts, prompt.degraded) == ([], True)
    assert "recall_timeout" in prompt.explain()


def test_erasing_sweeping_and_talking_at_once_raises_nothing(open_memory, clock):
    managers = [open_memory(embedder=embed, session_ttl=timedelta(seconds=1)) for _ in range(2)]

    def churn(n):
        memory = managers[n % 2]
        for turn in range(8):
            user = f"user {(n + turn) % 3}"
            if n < 2:
                clock.advance(seconds=1)
                memory.sweep()
            elif n == 2:
                memory.erase(user_id=user)
            else:
                memory.append("I play the oboe.", user_id=user, session_id="s")
                assert texts(memory.facts(user_id=user)) in ([], ["I play the oboe."])

    at_once(churn, times=6)
    clock.advance(seconds=2)
    managers[0].sweep()
    assert (managers[0].status().messages, managers[0].status().pending) == (0, 0)
