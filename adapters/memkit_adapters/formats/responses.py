"""OpenAI Responses. A run of the model's items is one stored message.

A finished turn is sent without item ids: the API refuses an id whose reasoning item is missing.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from .common import (
    THIS_TURN,
    Json,
    assistant_message,
    calls_of,
    content_of,
    image_url,
    inline_data,
    is_text,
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

_PROVIDER = "openai-responses"


def from_wire(items: str | Iterable[Any]) -> list[Json]:
    listed = [{"role": "user", "content": items}] if isinstance(items, str) else plain(items)
    messages: list[Json] = []
    for by_model, run in groupby(listed, key=_is_by_model):
        if by_model:
            messages.append(_stored_reply([_unparsed(item) for item in run]))
        else:
            messages += map(_stored_input, run)
    return messages


def to_wire(messages: Iterable[Json]) -> list[Any]:
    return [item for message in messages for item in private(message, _PROVIDER, THIS_TURN) or _items(message)]


def _is_by_model(item: Json) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    return not _answered_call(item)


def _answered_call(item: Json) -> str | None:
    is_output = item.get("type", "").endswith("_output")
    return item.get("call_id") if is_output else item.get("approval_request_id") if "approve" in item else None


def _unparsed(item: Json) -> Json:
    """Without what the SDK's `parse` adds."""
    if isinstance(item.get("content"), list):
        item = item | {"content": [{k: v for k, v in part.items() if k != "parsed"} for part in item["content"]]}
    return {field: value for field, value in item.items() if field != "parsed_arguments"}


def _stored_reply(items: list[Json]) -> Json:
    parts, calls, phase = [], [], None
    for item in items:
        if "role" in item:
            parts += [text_part(part.get("text") or part.get("refusal", "")) for part in parts_of(item["content"])]
            phase = item.get("phase")
        elif call_id := item.get("id") if item.get("type") == "mcp_approval_request" else item.get("call_id"):
            arguments = item.get("arguments", without(item, "type", "id", "call_id", "name", "status"))
            calls.append(tool_call(call_id, item.get("name") or item["type"], arguments))
    return _exact(tagged(assistant_message(parts, calls), _PROVIDER, phase and {"phase": phase}), items)


def _stored_input(item: Json) -> Json:
    if "role" in item:
        message = {"role": item["role"], "content": _stored_content(item["content"])}
        return tagged(message, _PROVIDER, without(item, "role", "content", "id", "status"))
    is_function = item["type"] in ("function_call_output", "custom_tool_call_output")
    content = _stored_content(item["output"]) if is_function else f"[{item['type']}]"
    return _exact(tool_message(_answered_call(item) or "", content), [item])


def _exact(message: Json, items: list[Json]) -> Json:
    """Keep what the stored form alone would not give back."""
    return message if _items(message) == items else tagged(message, _PROVIDER, items, THIS_TURN)


def _stored_content(content: str | list[Json]) -> str | list[Json]:
    return content if isinstance(content, str) else content_of([_stored_part(part) for part in content])


def _stored_part(part: Json) -> Json:
    if is_text(part):
        return text_part(part["text"])
    if part["type"] == "input_image" and part.get("image_url"):
        image = {"type": "image_url", "image_url": {"url": part["image_url"]}}
        return tagged(image, _PROVIDER, without(part, "type", "image_url"))
    if part["type"] == "input_file" and part.get("file_data"):
        file = {field: part[field] for field in ("file_data", "filename") if field in part}
        return tagged({"type": "file", "file": file}, _PROVIDER, without(part, "type", *file))
    return opaque(part["type"], _PROVIDER, part)


def _items(message: Json) -> list[Json]:
    role, content = message["role"], message.get("content") or ""
    if role == "assistant":
        said = [{"role": role, "content": text} | private(message, _PROVIDER)] if (text := text_of(content)) else []
        return said + [
            {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
            for call_id, name, arguments in calls_of(message)
        ]
    if not isinstance(content, str):
        content = native_parts(message, _PROVIDER, lambda text: {"type": "input_text", "text": text}, _sent_media)
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}]
    return [{"role": role, "content": content} | private(message, _PROVIDER)]


def _sent_media(part: Json) -> Json | None:
    if url := image_url(part):
        return {"type": "input_image", "image_url": url, "detail": part["image_url"].get("detail", "auto")}
    inline = inline_data(part)
    is_document = part["type"] == "file" and not (inline and inline[0].startswith(("audio/", "video/")))
    return {"type": "input_file"} | part["file"] if is_document else None
