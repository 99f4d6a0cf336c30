import uuid

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memkit import InvalidInput, estimate_tokens
from memkit.prompt.counting import Meter
from memkit.prompt.mending import INTERRUPTED, NO_MESSAGE, NO_REPLY
from tests.support.chats import WHO, assert_acceptable, assistant, calls, result, sent, small_talk, user

THINKING = {"type": "thinking", "thinking": "Let me ponder.", "signature": "c2ln"}
texts = st.sampled_from(["", " ", None, "Fine.", "Order AB-1234 é \ud800", "word " * 60, "word " * 900])
call_ids = st.sampled_from(["a", "b", "c", "a_1", ""])
thinking = st.builds(lambda text: [THINKING, {"type": "text", "text": text}], texts)
tool_step = st.lists(call_ids, min_size=1, max_size=3).flatmap(
    lambda ids: st.builds(
        lambda content, order, lost, output: [calls(*ids, content=content), *(result(i, output) for i in order[lost:])],
        texts | thinking,
        st.permutations(ids),
        st.integers(0, 1),
        texts,
    )
)
lone_message = st.one_of(
    st.builds(user, texts),
    st.builds(user, texts, name=st.just("Ana María")),
    st.builds(assistant, texts | thinking, reasoning_content=st.just("I ponder."), tool_calls=st.just([])),
    st.builds(result, call_ids),
    st.just({"role": "system", "content": "Be brief."}),
).map(lambda message: [message])


@pytest.mark.parametrize("strategy", ["summary", "window", "full"])
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    batches=st.lists(tool_step | lone_message, min_size=3, max_size=14), budget=st.sampled_from([40, 150, 400, 4000])
)
def test_any_transcript_gives_acceptable_prompts_within_the_budget(open_memory, strategy, batches, budget):
    who = {"user_id": "ana", "session_id": uuid.uuid4().hex}
    with open_memory(strategy=strategy, max_prompt_tokens=budget, max_turns=4) as memory:
        for batch in batches:
            memory.append(batch, **who, learn=False)
            prompt = memory.build_prompt("Next?", **who)
            assert_acceptable(prompt.messages)
            assert Meter(estimate_tokens, 0).messages(prompt.messages) == prompt.tokens.total <= budget
            assert "ponder" not in sent(prompt)
        assert memory.history(**who) == [message for batch in batches for message in batch]


def test_parallel_calls_and_their_results_stay_or_go_together(open_memory):
    turn = [user("Compare them."), calls("a", "b", "c"), *map(result, "cab"), assistant("The first.")]
    open_memory().append([*turn, *small_talk(1)], **WHO, learn=False)
    kept = set()
    for budget in range(10, 400, 15):
        with open_memory(strategy="window", max_prompt_tokens=budget) as memory:
            messages = memory.build_prompt("Next?", **WHO).messages
        assert_acceptable(messages)
        kept.add(sum(message["role"] == "tool" for message in messages))
    assert kept == {0, 3}


@pytest.mark.parametrize(
    ("stored", "mended"),
    [
        ([user("Book."), calls("a")], [user("Book."), calls("a"), result("a", INTERRUPTED), assistant(NO_REPLY)]),
        ([assistant("Welcome!")], [user(NO_MESSAGE), assistant("Welcome!")]),
        ([user("Hi."), assistant(" ")], [user("Hi."), assistant(NO_REPLY)]),
        ([user("Hi."), assistant("One."), assistant("Two.")], [user("Hi."), assistant("One.\n\nTwo.")]),
        ([user("Hi."), assistant(None, refusal="I can't.")], [user("Hi."), assistant("I can't.")]),
        ([user("Hi.", name="A B", id="m1"), assistant("Yes.")], [user("Hi.", name="A_B"), assistant("Yes.")]),
        (
            [user("Pay."), calls("a"), calls("a"), result("a", "paid"), assistant("Paid.")],
            [
                user("Pay."),
                calls("a"),
                result("a", INTERRUPTED),
                calls("a_1"),
                result("a_1", "paid"),
                assistant("Paid."),
            ],
        ),
    ],
    ids=["dangling call", "leading reply", "empty reply", "two replies", "refusal", "name and id", "retried call"],
)
def test_the_prompt_is_mended_and_storage_is_not(memory, stored, mended):
    memory.append(stored, **WHO, learn=False)
    assert memory.build_prompt("hello?", **WHO).messages == [*mended, user("hello?")]
    assert memory.history(**WHO) == stored


def test_a_call_that_awaits_approval_stays_open_when_its_turn_is_continued(memory):
    with pytest.raises(InvalidInput, match="no turn to continue"):
        memory.build_prompt(None, **WHO)
    turn = [user("Book."), assistant("One moment."), calls("a", "b"), result("a")]
    memory.append(turn, **WHO, learn=False)
    prompt = memory.build_prompt(None, **WHO)
    assert prompt.messages == [turn[0], calls("a", "b", content="One moment."), result("a")]
    memory.record(prompt, [result("b"), assistant("Booked.")])
    assert memory.history(**WHO) == [*turn, result("b"), assistant("Booked.")]


def test_a_continued_turn_keeps_its_thinking_while_its_tool_outputs_give_way(open_memory):
    steps = [calls(f"c{n}", content=[THINKING], vendor={"step": n}) for n in range(6)]
    loop = [message for n, step in enumerate(steps) for message in (step, result(f"c{n}", "word " * 2_000))]
    with open_memory() as first:
        first.append([*small_talk(50), user("Research it."), *loop], **WHO, learn=False)
    prompt = open_memory(max_prompt_tokens=3_000).build_prompt(None, **WHO)
    assert [message for message in prompt.messages if "tool_calls" in message] == steps
    assert sent(prompt).count("characters left out") == 6
    assert prompt.tokens.summary
    assert prompt.tokens.total <= 3_000


def test_a_turn_can_be_continued_after_a_prompt_that_summarized_it(open_memory):
    memory = open_memory(max_turns=1)
    memory.append([*small_talk(3), user("Book."), calls("a")], **WHO, learn=False)
    assert memory.build_prompt("hello?", **WHO).turns == 0
    assert memory.build_prompt(None, **WHO).messages[-1] == calls("a")


def test_a_last_turn_that_is_too_long_is_shortened_rather_than_lost(open_memory):
    memory = open_memory(max_prompt_tokens=1_000)
    memory.append([user("List them."), assistant(f"First {'word ' * 5_000}last.")], **WHO, learn=False)
    prompt = memory.build_prompt("Thanks. Why?", **WHO)
    assert prompt.messages[1]["content"].startswith("First")
    assert prompt.messages[1]["content"].endswith("last.")
    assert "shortened" in prompt.explain()
