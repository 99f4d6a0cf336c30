"""How queued messages are shared out, retried and kept when learning fails."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memkit import EmbedderError, ExtractionError
from tests.support.stores import Pause, Tripwire, break_down, contents, embed, eventually, sql, sqlite_only, texts

HERE = {"user_id": "sade", "session_id": "s"}
FACTS = ["I play the oboe.", "I am allergic to peanuts.", "My sister lives in Porto."]


@pytest.fixture
def open_idle(open_memory):
    """Opens managers that learn only when asked to."""

    def open_(**options):
        memory = open_memory(**{"embedder": embed} | options)
        memory._worker.stop()
        return memory

    return open_


class QuotingLLM:
    """Proposes every message as a fact, after running `action`."""

    def __init__(self, action=lambda: None):
        self.action, self.calls = action, 0

    def __call__(self, messages):
        self.calls += 1
        self.action()
        given = json.loads(messages[-1]["content"])["messages"]
        return json.dumps({"facts": [{"source": m["id"], "quote": m["text"], "text": m["text"]} for m in given]})


def test_one_message_that_breaks_extraction_blocks_no_other(open_idle, caplog):
    embedder = Tripwire("peanuts", break_down)
    memory = open_idle(embedder=embedder)
    memory.append(FACTS, **HERE)
    with pytest.raises(ExtractionError, match="1 because the embedder failed: RuntimeError"):
        memory.flush()
    assert texts(memory.facts(user_id="sade")) == [FACTS[0], FACTS[2]]
    assert memory.status().failures == {"the embedder failed: RuntimeError": 1}
    assert memory.build_prompt("Hello", **HERE).degraded
    assert "stay queued" in caplog.text and "private" not in caplog.text

    embedder.word = None
    memory.flush()
    assert texts(memory.facts(user_id="sade")) == FACTS


def test_a_damaged_message_blocks_no_other_user(db, open_idle):
    memory = open_idle()
    for user, fact in zip("abc", FACTS, strict=True):
        memory.append(fact, user_id=user, session_id="s")
    sql(db, "UPDATE memkit_messages SET body = '{' WHERE body NOT LIKE '%peanuts%'")
    with pytest.raises(ExtractionError, match="2 because the store is damaged"):
        memory.flush()
    assert memory.status().facts == 1


@sqlite_only
def test_a_message_that_breaks_screening_does_not_keep_earlier_ones_from_the_llm(open_idle):
    memory = open_idle(embedder=Tripwire("Porto", break_down), llm=QuotingLLM())
    memory.append(FACTS, **HERE)
    with pytest.raises(ExtractionError, match="1 because"):
        memory.flush()
    assert texts(memory.facts(user_id="sade")) == FACTS[:2]


@sqlite_only
def test_an_embedder_that_is_down_is_not_called_for_every_message(open_idle):
    embedder = Tripwire(None, break_down)
    memory = open_idle(embedder=embedder)
    memory.warm_up()
    embedder.word = ""
    memory.append([f"My locker is number {n}." for n in range(50)], **HERE)
    assert memory.sweep().held == 0
    assert (embedder.trips, memory.status().pending) == (2, 50)
    with pytest.raises(EmbedderError):
        memory.remember("I keep bees.", user_id="sade")
    assert (memory.status().facts, len(memory.history(**HERE))) == (0, 50)


@sqlite_only
def test_the_background_tries_again_by_itself(open_memory, monkeypatch):
    monkeypatch.setattr("memkit.background._RETRY_SECONDS", 0.05)
    embedder = Tripwire("oboe", break_down)
    memory = open_memory(embedder=embedder)
    memory.append(FACTS[0], **HERE)
    eventually(lambda: memory.status().failures)
    embedder.word = None
    eventually(lambda: memory.status().facts == 1)


def test_undoing_one_message_of_a_batch_under_way_does_not_strand_the_others(open_idle):
    with ThreadPoolExecutor() as pool, Pause() as pause:
        memory = open_idle(embedder=Tripwire("oboe", pause))
        memory.append(FACTS, **HERE)
        flushing = pool.submit(memory.flush)
        pause.wait_until_reached()
        memory.undo(**HERE)
    flushing.result()
    assert memory.status().pending == 0
    assert texts(memory.facts(user_id="sade")) == FACTS[:2]


@sqlite_only
def test_a_user_who_never_stops_writing_cannot_hold_up_a_flush(open_idle):
    embedder = Tripwire("oboe", lambda: embedder.trips < 20 and memory.append(FACTS[0], **HERE))
    memory = open_idle(embedder=embedder)
    memory.append(FACTS[0], **HERE)
    memory.flush()
    assert embedder.trips == 1


def test_work_for_an_llm_is_left_to_it_until_the_grace_period_ends(open_idle, clock):
    open_idle(llm=QuotingLLM()).append(FACTS[0], **HERE)
    plain = open_idle()
    plain.flush()
    assert (plain.status().pending_for_llm, plain.facts(user_id="sade")) == (1, [])
    clock.advance(minutes=61)
    assert texts(plain.facts(user_id="sade")) == FACTS[:1]


@sqlite_only
def test_past_the_grace_period_one_failed_llm_call_hands_the_whole_backlog_over(open_idle, clock):
    llm = QuotingLLM(break_down)
    memory = open_idle(llm=llm)
    memory.append(["Thanks!"] * 30 + FACTS, **HERE)
    clock.advance(days=2)
    assert memory.sweep() == (1, 33, 0, 0)
    assert (llm.calls, texts(memory.facts(user_id="sade"))) == (1, FACTS)


@sqlite_only
def test_a_request_to_forget_is_obeyed_while_the_llm_is_still_busy(open_idle):
    with ThreadPoolExecutor() as pool, Pause() as pause:
        memory = open_idle(llm=QuotingLLM(pause))
        memory.remember(FACTS[1], user_id="sade")
        memory.append(FACTS[0], **HERE)
        flushing = pool.submit(memory.flush)
        pause.wait_until_reached()
        memory.append("Please forget that I am allergic to peanuts.", **HERE)
        assert memory.facts(user_id="sade") == []
    flushing.result()
    assert texts(memory.facts(user_id="sade")) == FACTS[:1]
    assert len(contents(memory.history(**HERE))) == 2


def test_a_claim_outlasts_its_lease_while_the_llm_is_answering(open_idle, monkeypatch):
    monkeypatch.setattr("memkit.facts.learner._LEASE_SECONDS", 1)
    llm = QuotingLLM(lambda: time.sleep(1.5))
    workers = [open_idle(llm=llm), open_idle(llm=llm)]
    workers[0].append(FACTS[0], **HERE)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: worker.flush(), workers))
    assert (llm.calls, workers[0].status().facts) == (1, 1)
