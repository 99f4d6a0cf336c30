"""Anthropic Messages, from a model whose thinking is bound to all that came before it."""

import hashlib
import json
import re

from .model import halves, only, require, text_in

_MEDIA = {"text": "text citations", "image": "source", "document": "source title"}
_TOOLS = {"thinking": "thinking signature", "tool_use": "id name input", "tool_result": "tool_use_id content is_error"}
_BLOCKS = {kind: f"{fields} cache_control" for kind, fields in (_MEDIA | _TOOLS).items()}


def read(body):
    messages, said, owed, ids = body["messages"], [], [], set()
    require(messages[0]["role"] == messages[-1]["role"] == "user", "start and end with a user message")
    require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 cache breakpoints")
    for place, message in enumerate(messages):
        only(message, "role content")
        require(message["role"] in ("user", "assistant") and message["content"], "malformed message")
        blocks = _blocks(message["content"])
        text = text_in(blocks, _BLOCKS)
        results, others = blocks[: len(owed)], blocks[len(owed) :]
        require(sorted(b.get("tool_use_id", "") for b in results) == sorted(owed), "results must follow their calls")
        said += [("result", text_in(block.get("content"), _BLOCKS)) for block in results]
        said += [(message["role"], text)] if text else []
        owed = []
        for block in others:
            require(block["type"] != "tool_result", "unexpected tool_result")
            require(block["type"] != "text" or block["text"].strip(), "text blocks must not be blank")
            if block["type"] == "thinking":
                require(block["signature"] == _signature(body, messages[:place]), "bound to a different conversation")
            elif block["type"] == "tool_use":
                require(re.fullmatch(r"[\w-]+", block["id"]) and block["id"] not in ids, "malformed or repeated id")
                require(isinstance(block["input"], dict), "input must be an object")
                ids.add(block["id"])
                owed.append(block["id"])
                said.append(("call", block["name"]))
    return text_in(body.get("system"), _BLOCKS), said


def whole(body, reply):
    thinking = {"type": "thinking", "thinking": "anthropic-private", "signature": _signature(body, body["messages"])}
    call = {"type": "tool_use", "id": f"toolu_{reply.number}", "name": "weather", "input": {"city": reply.city}}
    return {
        "id": f"msg_{reply.number}",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [thinking, call if reply.city else {"type": "text", "text": reply.text}],
        "stop_reason": "tool_use" if reply.city else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def events(body, reply):
    message = whole(body, reply)
    thinking, said = message["content"]
    pieces = [
        (
            thinking | {"thinking": "", "signature": ""},
            [{"type": "thinking_delta", "thinking": piece} for piece in halves(thinking["thinking"])]
            + [{"type": "signature_delta", "signature": thinking["signature"]}],
        ),
        (said | {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in halves(reply.arguments)])
        if reply.city
        else (said | {"text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(reply.text)]),
    ]
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, (start, deltas) in enumerate(pieces):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _signature(body, messages):
    """Moving a cache breakpoint, or removing earlier thinking, does not change it."""
    prefix = [
        [message["role"], {field: value for field, value in block.items() if field != "cache_control"}]
        for message in messages
        for block in _blocks(message["content"])
        if block["type"] != "thinking"
    ]
    signed = json.dumps([body.get("system"), body.get("tools"), prefix], sort_keys=True)
    return hashlib.sha256(signed.encode()).hexdigest()
