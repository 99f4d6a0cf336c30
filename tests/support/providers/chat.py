"""OpenAI Chat Completions, with the `reasoning_content` that compatible servers add."""

from .model import halves, only, require, text_in

_PARTS = {"text": "text", "image_url": "image_url", "file": "file", "input_audio": "input_audio"}


def read(body):
    system, said, owed = [], [], []
    for message in body["messages"]:
        only(message, "role content name tool_calls tool_call_id refusal annotations reasoning_content")
        role, text = message["role"], text_in(message.get("content"), _PARTS)
        if role == "tool":
            require(message["tool_call_id"] in owed, "a tool message must answer a call")
            owed.remove(message["tool_call_id"])
            said.append(("result", text))
            continue
        require(not owed, "every call must be answered")
        require(message.get("content") or message.get("tool_calls"), "content must not be empty")
        require(message.get("tool_calls") != [], "tool_calls must not be empty")
        if role in ("system", "developer"):
            system.append(text)
        elif text or role == "user":
            said.append((role, text))
        for call in message.get("tool_calls") or ():
            only(call, "id type function index")
            only(call["function"], "name arguments")
            require(len(call["id"]) <= 40 and isinstance(call["function"]["arguments"], str), "malformed call")
            owed.append(call["id"])
            said.append(("call", call["function"]["name"]))
    require(not owed, "every call must be answered")
    return "\n".join(system), said


def whole(body, reply):
    message = {"role": "assistant", "content": reply.text or None, "reasoning_content": "chat-private", "refusal": None}
    if reply.city:
        message["tool_calls"] = [_call(reply, reply.arguments)]
    choice = {"index": 0, "message": message, "finish_reason": _finish(reply)}
    return _envelope("chat.completion", reply, [choice])


def events(body, reply):
    deltas = [{"role": "assistant", "reasoning_content": piece} for piece in halves("chat-private")]
    if reply.city:
        first, rest = halves(reply.arguments)
        calls = [_call(reply, first), {"function": {"arguments": rest}}]
        deltas += [{"tool_calls": [call | {"index": 0}]} for call in calls]
    else:
        deltas += [{"content": piece} for piece in halves(reply.text)]
    for delta, finish in [*((delta, None) for delta in deltas), ({}, _finish(reply))]:
        yield _envelope("chat.completion.chunk", reply, [{"index": 0, "delta": delta, "finish_reason": finish}])
    yield _envelope("chat.completion.chunk", reply, [])
    yield "[DONE]"


def _call(reply, arguments):
    # Some servers' ids hold characters that Anthropic refuses.
    function = {"name": "weather", "arguments": arguments}
    return {"id": f"functions.weather:{reply.number}", "type": "function", "function": function}


def _finish(reply):
    return "tool_calls" if reply.city else "stop"


def _envelope(kind, reply, choices):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return {"id": f"chat{reply.number}", "object": kind, "created": 1, "model": "m", "choices": choices, "usage": usage}
