"""Alignment and recording, on stored-form messages."""

import gc
import weakref

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memkit import Conflict, InvalidInput, MemoryManager
from memkit_adapters.formats.common import assistant_message, tool_call, tool_message
from memkit_adapters.turns import held
from memkit_adapters.turns.conversation import Conversation


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def call(call_id="c1"):
    return assistant_message([], [tool_call(call_id, "look", {})])


def result(call_id="c1"):
    return tool_message(call_id, "found")


@pytest.fixture
def conversation(memory):
    return Conversation(memory, "ada", "s")


@pytest.fixture
def exchange(conversation):
    """One model call. Returns what was sent."""

    def exchange(messages, reply):
        turn = conversation.open(messages)
        sent = turn.messages
        turn.record([reply])
        return sent

    return exchange


@pytest.fixture
def history(memory):
    return lambda: memory.history(user_id="ada", session_id="s")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["yes", "no"]), st.integers(0, 2), st.integers(0, 2)), max_size=6))
def test_any_mix_of_resending_stores_each_message_once(memory, turns):
    memory.delete_session(user_id="ada", session_id="s")
    conversation, whole = Conversation(memory, "ada", "s"), []
    for text, calls, style in turns:
        start, new = len(whole), user(text)
        for reply in [call()] * calls + [said("ok")]:  # as from a server that repeats its ids
            whole.append(new)
            turn = conversation.open([[new], whole[start:], whole][style])
            assert turn.steps == whole[start + 1 :]
            turn.record([reply])
            whole.append(reply)
            new = result()
    assert memory.history(user_id="ada", session_id="s") == whole


def test_resending_an_answered_question_replaces_its_answer_once_the_call_succeeds(conversation, exchange, history):
    before = [user("a"), said("1"), user("b")]
    exchange(before[:1], before[1])
    exchange(before, said("poor"))
    conversation.open(before)
    assert history() == [*before, said("poor")]
    assert exchange(before, said("better")) == before
    assert history() == [*before, said("better")]


def test_an_edited_question_is_a_new_turn_and_deletes_nothing(exchange, history):
    exchange([user("a")], said("1"))
    exchange([user("a"), said("1"), user("b")], said("2"))
    exchange([user("a"), said("1"), user("c")], said("3"))
    assert [message["content"] for message in history()] == list("a1b2c3")


def test_turns_that_the_session_missed_are_stored_but_not_learned_from(memory, exchange, history):
    exchange([user("a")], said("1"))
    whole = [user("a"), said("1"), user("I am allergic to peanuts."), said("2"), user("c")]
    assert exchange(whole, said("3")) == whole
    assert history() == [*whole, said("3")]
    assert memory.facts(user_id="ada") == []


def test_a_history_that_parted_from_the_session_is_not_stored_again(memory, exchange, history):
    exchange([user("a")], said("1"))
    memory.append([user("elsewhere"), said("x")], user_id="ada", session_id="s")
    exchange([user("a"), said("1"), user("b")], said("2"))
    assert [message["content"] for message in history()] == ["a", "1", "elsewhere", "x", "b", "2"]


def test_two_new_messages_in_a_row_both_count_and_a_retry_repeats_neither(memory, conversation, exchange, history):
    exchange([user("a")], said("1"))
    new = [user("I am allergic to peanuts."), user("b")]
    conversation.open(new)
    assert new[0] in exchange(new, said("2"))
    assert history() == [user("a"), said("1"), *new, said("2")]
    assert len(memory.facts(user_id="ada")) == 1


@pytest.mark.parametrize("resent", [[], [user("a"), call()]])
def test_a_result_sent_with_the_next_question_answers_its_call(resent, exchange, history):
    exchange([user("a")], call())
    assert result() in exchange([*resent, result(), user("b")], said("2"))
    assert history() == [user("a"), call(), result(), user("b"), said("2")]


def test_a_call_that_is_never_answered_is_kept_and_its_question_may_be_asked_again(exchange, history):
    exchange([user("yes")], call("c1"))
    exchange([user("yes")], call("c2"))
    assert history() == [user("yes"), call("c1"), user("yes"), call("c2")]


def test_a_tool_loop_goes_on_after_a_restart(open_memory, exchange, history):
    exchange([user("a")], call())
    turn = Conversation(open_memory(), "ada", "s").open([result()])
    assert turn.messages == [user("a"), call(), result()]
    turn.record([said("1")])
    assert history() == [user("a"), call(), result(), said("1")]


def test_system_messages_are_sent_and_counted_but_not_stored(conversation, history):
    first, later = {"role": "developer", "content": "Be brief."}, {"role": "system", "content": "It is Monday."}
    turn = conversation.open([first, user("a"), later])
    assert turn.messages == [first, user("a"), later]
    assert turn.prompt.tokens.system
    turn.record([said("1")])
    assert history() == [user("a"), said("1")]


@pytest.mark.parametrize("messages", [[], [{"role": "system", "content": "x"}], [result()]])
def test_a_request_without_a_question_is_refused(messages, conversation):
    with pytest.raises(InvalidInput, match="no user message"):
        conversation.open(messages)


def test_an_erasure_during_a_call_is_not_undone(memory, conversation, exchange, history):
    exchange([user("I am allergic to peanuts.")], call())
    turn = conversation.open([result()])
    memory.erase(user_id="ada")
    with pytest.raises(Conflict):
        turn.record([said("1")])
    assert history() == []


def test_held_prompts_are_bounded_and_let_their_manager_go(db, monkeypatch):
    monkeypatch.setattr(held, "MAX_CHARS", 5_000)
    with MemoryManager(db, memory_tokens=0) as memory:
        turns = [Conversation(memory, "ada", f"s{n}").open([user("word " * 200)]) for n in range(10)]
        for turn in turns:
            turn.record([call()])
        kept = [bool(turn.conversation.held(turn.question_id)) for turn in turns]
        assert kept[-1]
        assert sum(kept) <= 5
        turn.record([result(), said("done")])
        assert not turn.conversation.held(turn.question_id)
    alive = weakref.ref(memory)
    del memory, turns, turn
    gc.collect()
    assert alive() is None
