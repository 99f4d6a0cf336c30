"""What every adapter promises, through its real SDK or framework."""

import json
import threading

import pytest

from memkit import MemoryManager
from tests.support.providers.apps import APPS, SDKS, SYSTEM, Agents, LangChain

FACT = "I am allergic to peanuts."
RECALL = "What am I allergic to?"
WEATHER = "How is the weather on my trip?"
LOOP = ["user", "assistant", "tool", "assistant", "tool", "assistant"]
MODES = {
    "new-message": {},
    "whole-history-async-stream": {"resend": True, "stream": True, "asynchronous": True},
    "new-message-stream": {"stream": True},
    "whole-history-async": {"resend": True, "asynchronous": True},
}

every_app = pytest.mark.parametrize("kind", APPS)


@pytest.mark.parametrize(
    ("kind", "mode"), [(kind, mode) for kind in APPS for mode in list(MODES)[: 4 if kind in SDKS else 2]]
)
def test_a_fact_outlives_a_tool_loop_an_overflow_and_its_session(kind, mode, open_memory, providers, stored):
    memory = open_memory(max_turns=3)
    app = kind(memory, **MODES[mode])
    assert app.ask(FACT) == "Reply 1"
    assert app.ask(WEATHER) == "Reply 2"
    assert [role for role, _ in providers.last.said] == ["user", "assistant", "user", *["call", "result"] * 2]
    app.ask("yes")
    assert "Sunny in Rome" in providers.last.text
    app.ask("yes")
    assert len(providers.last.questions) <= 3
    assert "<summary>" in providers.last.questions[0]

    later = kind(memory, "later", **MODES[mode])
    later.ask(RECALL)
    [question] = providers.last.questions
    assert "peanuts" in question
    assert question.endswith(RECALL)
    kind(memory, "other", **MODES[mode]).ask("What is the square root of 144?")
    assert providers.last.questions == ["What is the square root of 144?"]

    assert {request.system for request in providers.requests} == {SYSTEM}
    assert [role for role, _ in stored()] == ["user", "assistant", *LOOP, *["user", "assistant"] * 2]
    assert [text for role, text in stored() if role == "user"] == [FACT, WEATHER, "yes", "yes"]
    assert stored("later") == [("user", RECALL), ("assistant", "Reply 5")]
    assert "<memory>" not in repr(later.history)


@every_app
def test_facts_stay_frozen_through_a_tool_loop(kind, memory, providers):
    memory.remember("I travel by train.", user_id="ada", pinned=True)
    app = kind(memory, during_tool=lambda: memory.remember("I own a red canoe.", user_id="ada", pinned=True))
    app.ask(WEATHER)
    assert len(providers.requests) == 3
    [question] = {request.questions[0] for request in providers.requests}
    assert "train" in question
    assert "canoe" not in question
    app.ask("Thanks")
    assert "canoe" in providers.last.questions[-1]


@every_app
@pytest.mark.parametrize("good_calls", [0, 1])
def test_a_retry_after_a_failed_call_is_clean(kind, good_calls, memory, providers, stored):
    app = kind(memory)
    providers.fail_after = good_calls
    with pytest.raises(Exception, match="set to fail"):
        app.ask(WEATHER)
    assert good_calls or stored() == []
    app.ask(WEATHER)
    assert providers.last.questions == [WEATHER]
    assert [role for role, _ in stored()] == LOOP


@every_app
def test_history_resent_after_a_sweep_cannot_bring_back_a_forgotten_fact(kind, memory, clock, providers, stored):
    app = kind(memory, resend=True)
    app.ask(FACT)
    [fact] = memory.facts(user_id="ada")
    memory.forget(fact.id, user_id="ada")
    clock.advance(days=2)
    memory.sweep()
    app.ask("I live in Lisbon.")
    assert [text for _, text in stored()] == [FACT, "Reply 1", "I live in Lisbon.", "Reply 2"]
    [fact] = memory.facts(user_id="ada")
    assert "Lisbon" in fact.text


def test_one_session_passes_through_every_provider_and_none_sees_anothers_fields(memory, providers):
    for kind in [*APPS, *SDKS]:
        begun = len(providers.requests)
        kind(memory).ask(WEATHER)
        assert "-private" not in providers.requests[begun].text
        assert (
            len(
                {
                    name
                    for name in ("chat", "responses", "anthropic", "gemini")
                    if f"{name}-private" in providers.last.text
                }
            )
            <= 1
        )
    assert len(providers.last.questions) == len(APPS) + len(SDKS)
    assert sum(role == "result" for role, _ in providers.last.said) == 2 * len(providers.last.questions)
    assert json.dumps(memory.history(user_id="ada", session_id="s")).count("-private") >= 3 * len(SDKS)


@pytest.mark.parametrize("kind", [*SDKS, Agents])
@pytest.mark.parametrize("stream", [False, True])
def test_thinking_goes_back_within_its_turn(kind, stream, memory, providers):
    kind(memory, stream=stream).ask(WEATHER)
    assert providers.last.text.count("-private") == 2


@every_app
def test_the_store_is_never_used_on_the_event_loop(kind, memory, providers, monkeypatch):
    threads = []

    def watch(method):
        def watched(*args, **kwargs):
            threads.append(threading.current_thread())
            return method(*args, **kwargs)

        return watched

    for name in ("build_prompt", "record", "append", "history", "transcript"):
        monkeypatch.setattr(MemoryManager, name, watch(getattr(MemoryManager, name)))
    kind(memory, asynchronous=True, stream=kind is not LangChain).ask(WEATHER)
    assert threads
    assert threading.main_thread() not in threads
