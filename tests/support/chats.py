"""Holding a conversation, and checking that a provider would accept its prompts."""

import json

from memkit.messages import text_of

WHO = {"user_id": "ana", "session_id": "s1"}


def user(content, **fields):
    return {"role": "user", "content": content} | fields


def assistant(content, **fields):
    return {"role": "assistant", "content": content} | fields


def calls(*ids, arguments="{}", **fields):
    made = [{"id": id_, "type": "function", "function": {"name": "look_up", "arguments": arguments}} for id_ in ids]
    return {"role": "assistant", "content": None, "tool_calls": made} | fields


def result(call_id, content="done"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def small_talk(turns, start=0):
    numbers = range(start, start + turns)
    return [m for n in numbers for m in (user(f"What is {n} squared?"), assistant(f"That makes {n * n}."))]


def converse(memory, turns, *, learn=False, **options):
    """Build and record each question and reply. Returns the prompts."""
    prompts = []
    for question, reply in turns:
        prompts.append(memory.build_prompt(question, **WHO | options))
        memory.record(prompts[-1], reply, learn=learn)
    return prompts


def sent(prompt):
    return json.dumps(prompt.messages, ensure_ascii=False)


def summary_of(prompt):
    first = next(message for message in prompt.messages if message["role"] == "user")
    return text_of(first).partition("<summary>")[2].partition("</summary>")[0]


def assert_acceptable(messages):
    """The strictest providers' rules, for a prompt that ends in a question."""
    body = messages[messages[0]["role"] in ("system", "developer") :]
    assert body[0]["role"] == body[-1]["role"] == "user"
    owed, seen, previous = [], set(), "assistant"
    for message in body:
        role, ids = message["role"], [call["id"] for call in message.get("tool_calls", ())]
        assert "id" not in message
        if role == "tool":
            assert message["tool_call_id"] == owed.pop(0)
            assert message["content"] is not None
        else:
            assert not owed
            assert previous in {"user": ("assistant",), "assistant": ("user", "tool")}[role]
            assert ids or message["content"]
            assert not isinstance(message.get("content"), str) or message["content"].strip()
            assert all(ids)
            assert len(seen | set(ids)) == len(seen) + len(ids)
            owed, seen = ids, seen | set(ids)
        previous = role
    json.dumps(messages, ensure_ascii=False).encode()
