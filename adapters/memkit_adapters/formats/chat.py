"""OpenAI Chat Completions. Many servers speak it, so `provider` names the one whose extra fields these are."""

from collections.abc import Iterable
from typing import Any

from .common import (
    LASTING,
    THIS_TURN,
    Json,
    content_of,
    inline_data,
    is_text,
    native_parts,
    opaque,
    plain,
    private,
    tagged,
    text_of,
    text_part,
    without,
)

OPENAI = "api.openai.com"

_SHARED = ("role", "content", "name", "tool_calls", "tool_call_id")
_CALL = ("id", "type", "function", "custom")
# Gemini's compatible endpoint puts its thought signatures in `extra_content`.
_THINKING = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")


def from_wire(messages: Iterable[Any], provider: str = OPENAI) -> list[Json]:
    return [_stored(message, provider) for message in plain(messages)]


def to_wire(messages: Iterable[Json], provider: str = OPENAI) -> list[Any]:
    return [_sent(message, provider) for message in messages]


def _stored(message: Json, provider: str) -> Json:
    content = message.get("content")
    if len(message) == 2 and isinstance(content, str):
        return message
    stored = {field: message[field] for field in (*_SHARED, "id") if message.get(field) not in (None, [])}
    if isinstance(content, list):
        stored["content"] = content_of([_stored_part(part, provider) for part in content])
    thinking = {field: message[field] for field in _THINKING if message.get(field)}
    if calls := message.get("tool_calls"):
        stored["tool_calls"] = [_stored_call(call) for call in calls]
        if any(extras := [without(call, *_CALL, "index") for call in calls]):
            thinking["tool_calls"] = extras
    lasting = without(message, *_SHARED, *_THINKING, "id", "parsed")
    if "audio" in lasting:
        lasting["audio"] = {"id": message["audio"]["id"]}
        stored["content"] = stored.get("content") or message["audio"].get("transcript")
    return tagged(tagged(stored, provider, lasting), provider, thinking, THIS_TURN)


def _stored_call(call: Json) -> Json:
    stored = {field: call[field] for field in _CALL if field in call}
    return stored | ({"function": without(call["function"], "parsed_arguments")} if "function" in call else {})


def _stored_part(part: Json, provider: str) -> Json:
    if is_text(part):
        return text_part(part["text"])
    if part["type"] == "image_url" or inline_data(part):
        return {"type": part["type"], part["type"]: part[part["type"]]}
    return opaque(part["type"], provider, part)


def _sent(message: Json, provider: str) -> Json:
    content = message.get("content")
    if len(message) == 2 and isinstance(content, str):
        return message
    sent = {field: message[field] for field in _SHARED if field in message}
    if isinstance(content, list):
        parts = native_parts(message, provider, text_part, _sent_media if message["role"] == "user" else lambda _: None)
        # Text alone goes as a string, which every server takes.
        sent["content"] = text_of(parts) if all(map(is_text, parts)) else parts
    sent |= private(message, provider, LASTING) | without(private(message, provider, THIS_TURN), "tool_calls")
    if calls := message.get("tool_calls"):
        extras = private(message, provider, THIS_TURN).get("tool_calls") or [{}] * len(calls)
        sent["tool_calls"] = [_stored_call(call) | extra for call, extra in zip(calls, extras, strict=True)]
    return sent


def _sent_media(part: Json) -> Json | None:
    kind, inline = part["type"], inline_data(part)
    readable = kind in ("image_url", "input_audio") or (kind == "file" and (not inline or "pdf" in inline[0]))
    return {"type": kind, kind: part[kind]} if readable else None
