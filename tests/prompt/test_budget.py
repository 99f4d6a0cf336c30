import base64
import json
import math
import random
from itertools import pairwise

import pytest

from memkit import PromptTooLarge, estimate_tokens
from tests.support.chats import WHO, assistant, calls, converse, result, sent, small_talk, user

CAFE = "You are a café helper. Remember the guest name if they give it."
ORDER = ("I like iced lattes.", "Noted: iced latte.")


def quarters(text):
    return math.ceil(len(text) / 4)


def bills(open_memory, turns, **settings):
    memory = open_memory(count_tokens=quarters, memory_tokens=0, **settings)
    prompts = converse(memory, [ORDER] * turns, system=CAFE)
    assert all(p.tokens.total == sum(quarters(m["content"]) for m in p.messages) for p in prompts)
    return [prompt.tokens.total + quarters(ORDER[1]) for prompt in prompts]


def test_the_bill_for_a_full_history_grows_with_every_turn(open_memory):
    bill = bills(open_memory, 40, strategy="full")
    assert (bill[0], bill[19], sum(bill[:20]), sum(bill)) == (26, 216, 2_420, 8_840)


def test_a_window_caps_the_bill(open_memory):
    assert sum(bills(open_memory, 20, strategy="window", max_turns=6)) == 1_370


@pytest.mark.parametrize("memory_tokens", [0, 500])
def test_a_window_loses_the_drink_at_turn_seven_unless_facts_bring_it_back(open_memory, memory_tokens):
    memory = open_memory(strategy="window", max_turns=6, memory_tokens=memory_tokens)
    turns = [(ORDER[0], "Noted."), *[("What drink do I like?", "Let me see.")] * 6]
    *_, sixth, seventh = converse(memory, turns, system=CAFE, learn=True)
    assert sent(sixth).count("iced latte") == 1
    assert ("iced latte" in sent(seventh)) == bool(memory_tokens)
    assert seventh.messages[0] == {"role": "system", "content": CAFE}


@pytest.mark.parametrize(("reply_words", "with_facts"), [(5, False), (5, True), (300, False), (700, True)])
def test_nine_prompts_in_ten_begin_with_the_previous_one(memory, reply_words, with_facts):
    rng = random.Random(3)
    questions = ["What am I allergic to?", "What is the capital of Peru?", "Where do I live?", "Define osmosis."]
    turns = [(rng.choice(questions), f"Answer {n}: " + "word " * rng.randint(1, 2 * reply_words)) for n in range(200)]
    turns[0], turns[100] = ("I am allergic to peanuts.", "Noted."), ("I live in Porto.", "Noted.")
    prompts = converse(memory, turns, system=CAFE, learn=with_facts)
    stable = [
        sent(new).startswith(json.dumps(old.messages[:-1], ensure_ascii=False)[:-1]) for old, new in pairwise(prompts)
    ]
    assert 0.9 <= sum(stable) / len(stable) < 1
    assert any(prompt.facts for prompt in prompts) == with_facts


def test_old_turns_give_way_then_context_then_facts(open_memory):
    memory = open_memory()
    memory.remember("I am vegan.", user_id="ana", pinned=True)
    memory.append(small_talk(10), **WHO, learn=False)
    context = [f"Passage {n}. " + "word " * 100 for n in range(3)]
    held = []
    for budget in (2_000, 700, 450, 150, 30):
        prompt = open_memory(max_prompt_tokens=budget, strategy="window").build_prompt("Next?", **WHO, context=context)
        assert prompt.tokens.total == sum(estimate_tokens(m["content"]) for m in prompt.messages) <= budget
        held.append((prompt.turns == 10, [n for n in range(3) if f"Passage {n}" in sent(prompt)], len(prompt.facts)))
    assert held == [(True, [0, 1, 2], 1), (False, [0, 1, 2], 1), (False, [0, 1], 1), (False, [], 1), (False, [], 0)]
    assert "3 of 3 context passages did not fit" in prompt.explain()


@pytest.mark.parametrize(
    "heavy",
    [
        calls("c1", arguments="data " * 6_000),
        {"role": "assistant", "tool_calls": calls("c1", arguments="data " * 6_000)["tool_calls"]},
        calls("c1", content=[{"type": "file_search_result", "found": "data " * 6_000}]),
        calls("c1", content=[{"type": "document", "source": {"type": "text", "data": "data " * 6_000}}]),
    ],
    ids=["arguments", "arguments and no content", "unknown part", "text document"],
)
def test_everything_that_is_sent_counts(open_memory, heavy):
    memory = open_memory(max_prompt_tokens=2_000)
    memory.append([user("Upload it."), heavy, result("c1"), assistant("Done.")], **WHO, learn=False)
    tools = [{"type": "function", "function": {"name": "look_up", "description": "word " * 200}}]
    prompt = memory.build_prompt("请帮我查一下订单。" * 20, **WHO, tools=tools)
    assert "data data" not in sent(prompt)
    assert prompt.tokens.tools > 200
    assert prompt.tokens.question > 180


@pytest.mark.parametrize("oversized", [{"system": "word " * 200}, {"tools": ["word " * 200]}, {"message": "汉" * 100}])
def test_what_cannot_give_way_is_an_error(open_memory, oversized):
    with pytest.raises(PromptTooLarge, match=r"system text \(\d+ tokens\).*max_prompt_tokens \(100\)"):
        open_memory(max_prompt_tokens=100).build_prompt(**{"message": "hi"} | WHO | oversized)


def test_media_costs_the_same_in_every_format(open_memory):
    memory, data = open_memory(media_tokens=700), base64.b64encode(bytes(1_000_000)).decode()
    memory.append(small_talk(10), **WHO, learn=False)
    parts = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        {"type": "input_image", "image_url": f"data:image/png;base64,{data}"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
        {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}},
        {"type": "file", "file": {"file_data": data}},
    ]
    for part in parts:
        prompt = memory.build_prompt(user([{"type": "text", "text": "See?"}, part]), **WHO)
        assert (prompt.tokens.question, prompt.turns, prompt.query) == (700 + estimate_tokens("See?"), 10, "See?")
        assert prompt.messages[-1]["content"][1] == part
