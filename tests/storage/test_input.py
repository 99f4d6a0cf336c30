import random

import pytest
from sqlalchemy import Engine, event

from memkit import InvalidInput, limits
from tests.support.stores import contents, sqlite_only, texts

HERE = {"user_id": "ada", "session_id": "s"}


def nested(levels):
    return [nested(levels - 1)] if levels else 0


def test_unusual_messages_come_back_unchanged_and_the_session_still_builds(memory):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "I play the oboe."}, image]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "<|endoftext|>"},
        {"role": "user", "content": "I am allergic to pea\0nuts. My sister is called Ana\ud83d. <|endoftext|>"},
        {"role": "assistant", "content": "Noted."},
    ]
    memory.append(messages, **HERE)
    memory.flush()
    assert memory.history(**HERE) == messages
    assert "I play the oboe." in texts(memory.facts(user_id="ada"))
    assert "<|endoftext|>" in contents(memory.build_prompt("And \0 now \udc00?", **HERE).messages)


def test_the_longest_ids_fit_in_the_widest_characters(memory):
    generator = random.Random(0)  # PostgreSQL would compress a repeated character into its index
    longest = "".join(chr(generator.randrange(0x20000, 0x2A000)) for _ in range(limits.MAX_ID_CHARS))
    message = {"role": "user", "content": "I play the oboe.", "id": longest, "name": longest}
    memory.append(message, user_id=longest, session_id=longest)
    assert [fact.sources for fact in memory.facts(user_id=longest)] == [(longest,)]


@sqlite_only
def test_a_pasted_log_of_a_megabyte_is_ordinary(memory):
    log = "".join(f"2026-03-10 09:00:{n % 60:02} WARN worker-{n} retrying request {n * 7}\n" for n in range(20_000))
    memory.append(log, **HERE)
    memory.flush()
    assert len(log) > 1_000_000
    assert contents(memory.history(**HERE)) == [log]
    assert memory.build_prompt("What went wrong?", **HERE).tokens.total <= memory.settings.max_prompt_tokens


@sqlite_only
@pytest.mark.parametrize(
    ("excess", "named"),
    [
        (lambda: ["x" * (limits.MAX_MESSAGE_TEXT_CHARS + 1)], "8,000,000"),
        (lambda: [{"role": "user", "content": "x", "file": "x" * limits.MAX_MESSAGE_BYTES}], "64,000,000"),
        (lambda: [{"role": "user", "content": "x", "id": "x" * (limits.MAX_ID_CHARS + 1)}], "512"),
        (lambda: [{"role": "user", "content": "x", "extra": nested(limits.MAX_NESTING)}], "64 levels"),
        (lambda: ["x"] * limits.MAX_BATCH_MESSAGES, "200,000"),
    ],
)
def test_past_a_limit_the_whole_call_is_refused_and_the_limit_named(memory, excess, named):
    with pytest.raises(InvalidInput, match=named):
        memory.append(["Hello", *excess()], **HERE)
    assert memory.users() == []


@sqlite_only
def test_a_turn_reads_no_more_of_a_long_history_than_of_a_short_one(open_memory):
    steps = []

    def count_steps(connection, _):
        connection.set_progress_handler(lambda: steps.append(1), 10)

    def work_for(messages):
        where = {"user_id": f"user {messages}", "session_id": "s"}
        memory.append(turn * (messages // 2), **where, learn=False)
        memory.build_prompt("Hello", **where)  # the first one summarizes the backlog
        steps.clear()
        memory.build_prompt("Hello", **where)
        return len(steps)

    turn = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "As you wish."}]
    event.listen(Engine, "connect", count_steps)
    try:
        memory = open_memory()
        assert 0 < work_for(10_000) < 2 * work_for(200)
    finally:
        event.remove(Engine, "connect", count_steps)
