"""Anthropic Messages. Tool results become messages of their own, and cache markers are not stored."""

import re
from collections.abc import Iterable
from typing import Any

from .common import (
    SYSTEM_ROLES,
    THIS_TURN,
    Json,
    as_object,
    assistant_message,
    calls_of,
    content_of,
    image_part,
    image_url,
    inline_data,
    media_part,
    native_parts,
    opaque,
    parts_of,
    plain,
    private,
    tagged,
    text_of,
    text_part,
    tool_call,
    tool_message,
    without,
)

_PROVIDER = "anthropic"
_THINKING = ("thinking", "redacted_thinking")
_NOT_IN_IDS = re.compile(r"[^a-zA-Z0-9_-]")


def from_wire(messages: Iterable[Any]) -> list[Json]:
    """Takes request messages, and the `Message` that a call returned."""
    stored = []
    for message in plain(messages):
        role, content = message["role"], message["content"]
        if isinstance(content, str):
            stored.append({"role": role, "content": content})
        elif role == "assistant":
            stored.append(_stored_reply([_unmarked(block) for block in content]))
        else:
            blocks = [_unmarked(block) for block in content]
            stored += [_stored_result(block) for block in blocks if block["type"] == "tool_result"]
            if parts := [_stored_part(block) for block in blocks if block["type"] != "tool_result"]:
                stored.append({"role": role, "content": content_of(parts)})
    return stored


def to_wire(messages: Iterable[Json]) -> Json:
    """The `system` and `messages` arguments of a call."""
    system: list[str] = []
    sent: list[Json] = []
    for message in messages:
        role = {"tool": "user", "developer": "system"}.get(message["role"], message["role"])
        if role in SYSTEM_ROLES and not sent:
            system.append(text_of(message["content"]))
        elif blocks := private(message, _PROVIDER, THIS_TURN) or _blocks(message):
            if sent and sent[-1]["role"] == role:
                sent[-1]["content"] += blocks
            else:
                sent.append({"role": role, "content": list(blocks)})
    return ({"system": "\n\n".join(system)} if system else {}) | {"messages": sent}


def _unmarked(block: Json) -> Json:
    return {field: value for field, value in block.items() if field not in ("cache_control", "parsed_output")}


def _stored_reply(blocks: list[Json]) -> Json:
    blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    message = assistant_message(
        [_stored_part(block) for block in blocks if block["type"] not in (*_THINKING, "tool_use")],
        [tool_call(block["id"], block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"],
    )
    return message if _blocks(message) == blocks else tagged(message, _PROVIDER, blocks, THIS_TURN)


def _stored_result(block: Json) -> Json:
    content = content_of([_stored_part(_unmarked(part)) for part in parts_of(block.get("content"))])
    own = without(block, "type", "tool_use_id", "content")
    return tagged(tool_message(block["tool_use_id"], content), _PROVIDER, own)


def _stored_part(block: Json) -> Json:
    source = block.get("source")
    kind = (block["type"], source.get("type") if isinstance(source, dict) else None)
    if block["type"] == "text":
        part = text_part(block["text"])
    elif kind in (("image", "base64"), ("document", "base64")):
        part = media_part(block["source"]["media_type"], block["source"]["data"])
    elif kind == ("image", "url"):
        part = image_part(block["source"]["url"])
    else:
        return opaque(block["type"], _PROVIDER, block)
    return tagged(part, _PROVIDER, without(block, "type", "text", "source"))


def _blocks(message: Json) -> list[Json]:
    blocks = native_parts(message, _PROVIDER, text_part, _sent_media)
    blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": _id(message["tool_call_id"]), "content": content_of(blocks)}
        return [result | private(message, _PROVIDER)]
    if "tool_calls" in message:
        blocks += [
            {"type": "tool_use", "id": _id(call_id), "name": name, "input": as_object(arguments)}
            for call_id, name, arguments in calls_of(message)
        ]
    return blocks


def _id(call_id: str) -> str:
    return _NOT_IN_IDS.sub(lambda match: f"_{ord(match[0]):x}", call_id)


def _sent_media(part: Json) -> Json | None:
    if inline := inline_data(part):
        kind = "image" if image_url(part) else "document" if inline[0] == "application/pdf" else None
        source = {"type": "base64", "media_type": inline[0], "data": inline[1]}
        return {"type": kind, "source": source} if kind else None
    return {"type": "image", "source": {"type": "url", "url": url}} if (url := image_url(part)) else None
