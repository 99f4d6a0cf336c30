import queue
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from memkit import Conflict, InvalidInput
from memkit.storage import sessions
from tests.support.chats import WHO, assistant, calls, result, sent, small_talk, user


def test_messages_come_back_as_given_after_a_restart(open_memory):
    messages = [
        {"role": "system", "content": "Be brief."},
        user([{"type": "text", "text": "NUL \0, half \ud800"}, {"type": "image_url", "image_url": {"url": "x"}}]),
        calls("c1", vendor={"signature": "abc"}),
        result("c1"),
        assistant("<|endoftext|>", id="r1"),
    ]
    with open_memory() as first:
        first.append(messages, **WHO, learn=False)
    memory = open_memory()
    assert memory.history(**WHO) == messages
    assert [memory.history(**WHO, last=n) for n in (0, 2, 99)] == [[], messages[-2:], messages]


@pytest.mark.parametrize("last", [-1, "2", 1.5])
def test_last_must_be_a_count(memory, last):
    with pytest.raises(InvalidInput, match="last"):
        memory.history(**WHO, last=last)


def test_a_session_id_belongs_to_its_user(memory):
    memory.append("mine", **WHO, learn=False)
    assert memory.history(user_id="ben", session_id="s1") == []
    assert not memory.delete_session(user_id="ben", session_id="s1")
    assert memory.history(**WHO) == [user("mine")]


def test_a_repeated_id_is_ignored_and_a_reused_one_stores_nothing(memory):
    memory.append([user("one", id="a")] * 2, **WHO, learn=False)
    memory.append([user("one", id="a"), user("two", id="b")], **WHO, learn=False)
    with pytest.raises(Conflict):
        memory.append([user("three"), user("other", id="a")], **WHO, learn=False)
    assert [stored.id for stored in memory.transcript(**WHO)] == ["a", "b"]


def test_sessions_are_listed_newest_first_and_can_be_deleted(memory, clock):
    for session_id, turns in (("old", 1), ("new", 2)):
        clock.advance(minutes=1)
        memory.append(small_talk(turns), user_id="ana", session_id=session_id, learn=False)
    assert [(s.session_id, s.messages) for s in memory.sessions(user_id="ana")] == [("new", 4), ("old", 2)]
    assert memory.delete_session(user_id="ana", session_id="new")
    assert [s.session_id for s in memory.sessions(user_id="ana")] == ["old"]
    assert memory.status().messages == 2


def test_undo_removes_the_last_message(memory):
    memory.append([{"role": "system", "content": "One."}, {"role": "system", "content": "Two."}], **WHO)
    assert memory.undo(**WHO)["content"] == "Two."
    assert memory.build_prompt("hi", **WHO).messages[0]["content"] == "One."
    assert memory.undo(**WHO)["content"] == "One."
    assert memory.undo(**WHO) is None


def test_state_merges_atomically_and_reaches_no_prompt(memory):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: memory.update_state({f"key{n}": n}, **WHO), range(12)))
    assert memory.update_state({"key0": None}, **WHO) == {f"key{n}": n for n in range(1, 12)}
    for bad in ({"key1": object()}, {1: 2}, ["key1"]):
        with pytest.raises(InvalidInput):
            memory.update_state(bad, **WHO)
    assert memory.state(**WHO)["key1"] == 1
    assert "key1" not in sent(memory.build_prompt("hi", **WHO))


def test_each_write_renews_the_ttl_and_no_read_does(memory, clock):
    memory.append(small_talk(2), **WHO, learn=False)
    writes = [
        lambda: memory.append("more", **WHO, learn=False),
        lambda: memory.update_state({"step": 1}, **WHO),
        lambda: memory.undo(**WHO),
        lambda: memory.record(memory.build_prompt("hi", **WHO), "hello", learn=False),
    ]
    for write in writes:
        clock.advance(hours=23)
        write()
    expiry = clock() + timedelta(hours=24)
    clock.advance(hours=23)
    assert memory.build_prompt("hi", **WHO).turns == 3
    assert memory.sessions(user_id="ana")[0].expires_at == expiry


def test_every_read_agrees_on_expiry_without_a_sweeper(memory, clock):
    memory.append(small_talk(60), **WHO, learn=False)
    memory.update_state({"step": 1}, **WHO)
    assert memory.build_prompt("hi", **WHO).tokens.summary
    clock.advance(hours=24, seconds=1)
    assert memory.history(**WHO) == memory.sessions(user_id="ana") == []
    assert memory.state(**WHO) == {}
    assert memory.undo(**WHO) is None
    assert memory.build_prompt("hi", **WHO).messages == [user("hi")]
    memory.append("again", **WHO, learn=False)
    assert (memory.history(**WHO), memory.state(**WHO)) == ([user("again")], {})


def test_a_session_keeps_the_ttl_it_was_written_with(open_memory, clock):
    open_memory(session_ttl=None).append("stay", **WHO, learn=False)
    clock.advance(days=900)
    other = open_memory(session_ttl="1s")
    assert other.sweep().sessions == 0
    assert other.history(**WHO) == [user("stay")]


def test_a_session_written_to_during_a_sweep_survives_whole(open_memory, clock, monkeypatch):
    memory, other = open_memory(), open_memory()
    memory.append("stale", user_id="ana", session_id="stale", learn=False)
    clock.advance(hours=1)
    memory.append("first", **WHO, learn=False)
    clock.advance(hours=23, minutes=59)
    purge, renewals = sessions.purge, []

    def purge_while_renewing(*arguments):
        if not renewals:
            renewals.append(pool.submit(other.append, "second", **WHO, learn=False))
        return purge(*arguments)

    monkeypatch.setattr(sessions, "purge", purge_while_renewing)
    with ThreadPoolExecutor(1) as pool:
        assert memory.sweep().sessions == 1
    renewals[0].result()
    clock.advance(hours=2)
    assert memory.sweep().sessions == 0
    assert memory.history(**WHO) == [user("first"), user("second")]


def test_the_scheduled_sweeper_removes_a_session_unprompted(memory, clock):
    memory.append("I am allergic to peanuts.", **WHO)
    reports = queue.Queue()
    memory.start_sweeper(timedelta(milliseconds=50), on_sweep=reports.put)
    assert reports.get(timeout=60).sessions == 0
    clock.advance(hours=25)
    assert any(reports.get(timeout=60).sessions for _ in range(100))
    assert (memory.status().messages, memory.status().facts) == (0, 1)
