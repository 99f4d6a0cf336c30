"""Gemini's `generateContent`, in google-genai's field names."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from pydantic import BaseModel

from .common import (
    SYSTEM_ROLES,
    THIS_TURN,
    Json,
    as_object,
    assistant_message,
    calls_of,
    content_of,
    inline_data,
    media_part,
    native_parts,
    opaque,
    plain,
    private,
    tagged,
    text_of,
    text_part,
    tool_call,
    tool_message,
    without,
)

_PROVIDER = "gemini"
# What Gemini accepts in place of a signature, on a call that another model made.
_UNSIGNED = plain(b"skip_thought_signature_validator")


def from_wire(contents: Iterable[Any]) -> list[Json]:
    """Takes `Content` objects or their dicts. The pieces of a streamed reply become one message."""
    stored = []
    known: dict[str, str] = {}
    dumped = [c.model_dump(exclude_none=True) if isinstance(c, BaseModel) else c for c in contents]  # not by alias
    for by_model, run in groupby(plain(dumped), key=lambda content: content.get("role") == "model"):
        ids = _CallIds(known)
        if by_model:
            stored.append(_stored_reply([part for content in run for part in content.get("parts") or ()], ids))
            continue
        for content in run:
            parts = content.get("parts") or ()
            stored += [_stored_result(part["function_response"], ids) for part in parts if "function_response" in part]
            if said := [_stored_part(part) for part in parts if "function_response" not in part]:
                stored.append({"role": "user", "content": content_of(said)})
    return stored


def to_wire(messages: Iterable[Json]) -> Json:
    """The `contents` argument of a call, and the `system_instruction` of its config."""
    listed = list(messages)
    newest = max((n for n, message in enumerate(listed) if message["role"] == "user"), default=0)
    system, names, previous = [], dict[str, str](), None
    contents: list[Json] = []
    for n, message in enumerate(listed):
        role = message["role"]
        if role in SYSTEM_ROLES:
            system.append(text_of(message["content"]))
            continue
        if role == "tool":
            parts = [_response(message, names)]
        else:
            names |= {call_id: name for call_id, name, _ in calls_of(message)}
            parts = private(message, _PROVIDER, THIS_TURN) or _parts(message, in_progress=n > newest)
        if role == previous:
            contents[-1]["parts"] += parts
        elif parts:
            contents.append({"role": "model" if role == "assistant" else "user", "parts": list(parts)})
            previous = role
    return ({"system_instruction": "\n\n".join(system)} if system else {}) | {"contents": contents}


class _CallIds:
    """Gemini's ids are optional on both sides, so calls pair with responses by name and order."""

    def __init__(self, known: dict[str, str]) -> None:
        self._known = known
        self._seen = Counter[str]()

    def of(self, call: Json) -> str:
        self._seen[call["name"]] += 1
        made = f"call_{zlib.crc32(call['name'].encode()):08x}_{self._seen[call['name']]}"
        return self._known.setdefault(call["id"], made) if call.get("id") else made


def _stored_reply(parts: list[Json], ids: _CallIds) -> Json:
    said: list[Json] = []
    for part in parts:
        if part.get("thought") or "function_call" in part or not any(without(part, "thought_signature").values()):
            continue
        if "text" not in part:
            said.append(opaque("image" if "inline_data" in part else "part", _PROVIDER, part))
        elif said and said[-1]["type"] == "text":
            said[-1]["text"] += part["text"]
        else:
            said.append(text_part(part["text"]))
    calls = [part["function_call"] for part in parts if "function_call" in part]
    message = assistant_message(said, [tool_call(ids.of(call), call["name"], call.get("args") or {}) for call in calls])
    exact = [part for part in parts if any(part.values())]
    return tagged(message, _PROVIDER, exact if any(part.keys() != {"text"} for part in exact) else None, THIS_TURN)


def _stored_result(response: Json, ids: _CallIds) -> Json:
    message = tool_message(ids.of(response), json.dumps(response.get("response") or {}, ensure_ascii=False))
    return tagged(message, _PROVIDER, without(response, "response"), THIS_TURN)


def _stored_part(part: Json) -> Json:
    if "text" in part:
        return text_part(part["text"])
    if blob := part.get("inline_data"):
        return tagged(media_part(blob["mime_type"], blob["data"]), _PROVIDER, without(part, "inline_data"))
    return opaque("file", _PROVIDER, part)


def _parts(message: Json, *, in_progress: bool) -> list[Json]:
    calls: list[Json] = [
        {"function_call": {"name": name, "args": as_object(args)}} for _, name, args in calls_of(message)
    ]
    if calls and in_progress:
        calls[0]["thought_signature"] = _UNSIGNED
    return native_parts(message, _PROVIDER, lambda text: {"text": text}, _sent_media) + calls


def _response(message: Json, names: dict[str, str]) -> Json:
    result = as_object(text_of(message["content"]), "output")
    response = {"name": names.get(message["tool_call_id"]), "response": result}
    return {"function_response": response | private(message, _PROVIDER, THIS_TURN)}


def _sent_media(part: Json) -> Json | None:
    inline = inline_data(part)
    return {"inline_data": {"mime_type": inline[0], "data": inline[1]}} if inline else None
