"""The stored form that every format shares: a chat message, with what only one provider knows filed under its name."""

import base64
import io
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

Json = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")
LEFT_OUT = "[an attachment that this model cannot read]"

# Where a provider's own data is filed. memkit leaves the second out of finished turns.
LASTING = "provider_fields"
THIS_TURN = "reasoning_details"

_TEXT_TYPES = ("text", "input_text", "output_text")


def plain(value: Any) -> Any:
    """What an SDK would send for a value: its objects as dicts, and files as base64."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict | Mapping):
        return {key: item if type(item) is str else plain(item) for key, item in value.items()}
    if isinstance(value, BaseModel):
        local = getattr(value, "__api_exclude__", None)
        fields = value.model_dump(by_alias=True, exclude_unset=True, exclude_none=True, exclude=local, warnings=False)
        return plain(fields)
    if isinstance(value, os.PathLike):
        return plain(Path(value).read_bytes())
    if isinstance(value, io.IOBase):
        return plain(value.read())
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return [plain(item) for item in value] if isinstance(value, Iterable) else value


def without(item: Json, *fields: str) -> Json:
    return {field: value for field, value in item.items() if field not in fields and value not in (None, [])}


def tagged(item: Json, provider: str, own: Any, field: str = LASTING) -> Json:
    return item | {field: {provider: own}} if own else item


def private(item: Json, provider: str, field: str = LASTING) -> Any:
    """What `tagged` filed for this provider, or an empty dict."""
    filed = item.get(field)
    return filed.get(provider, {}) if isinstance(filed, dict) else {}


def opaque(kind: str, provider: str, native: Any) -> Json:
    """A part that no other provider could read. memkit counts it as media if `kind` says that it is."""
    return tagged({"type": f"native_{kind}"}, provider, native)


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def is_text(part: Json) -> bool:
    return part["type"] in _TEXT_TYPES


def parts_of(content: str | list[Json] | None) -> list[Json]:
    return [text_part(content)] if content and isinstance(content, str) else list(content or ())


def text_of(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content or () if is_text(p))


def content_of(parts: list[Json]) -> str | list[Json]:
    """Parts as a message's content: a string, where that says as much."""
    if len(parts) == 1 and parts[0].keys() == {"type", "text"}:
        return str(parts[0]["text"])
    return parts or ""


def native_parts(
    message: Json, provider: str, text: Callable[[str], Any], media: Callable[[Json], Any] = lambda _: None
) -> list[Any]:
    """A message's parts for one provider. `media` returns None for a part that the provider has no form for."""
    natives = []
    for part in parts_of(message.get("content")):
        own = private(part, provider)
        if part["type"].startswith("native_"):
            native = own
        else:
            native = text(part["text"]) if is_text(part) else media(part) if message["role"] != "assistant" else None
            native = native | own if native and own else native
        if native or message["role"] != "assistant":
            natives.append(native or text(LEFT_OUT))
    return natives


def media_part(media_type: str, data: str) -> Json:
    """Base64 data as a part."""
    url = f"data:{media_type};base64,{data}"
    if media_type.startswith("image/"):
        return image_part(url)
    return {"type": "file", "file": {"file_data": url, "filename": f"attachment.{media_type.partition('/')[2]}"}}


def image_part(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def image_url(part: Json) -> str | None:
    return str(part["image_url"]["url"]) if part["type"] == "image_url" else None


def inline_data(part: Json) -> tuple[str, str] | None:
    """The media type and base64 data of a part that carries its own bytes."""
    if part["type"] == "input_audio":
        return f"audio/{part['input_audio']['format']}", part["input_audio"]["data"]
    header, found, data = (image_url(part) or part.get("file", {}).get("file_data", "")).partition(";base64,")
    return (header.removeprefix("data:"), data) if found else None


def assistant_message(parts: list[Json], calls: list[Json]) -> Json:
    return {"role": "assistant", "content": content_of(parts) or None} | ({"tool_calls": calls} if calls else {})


def tool_message(call_id: str, content: str | list[Json]) -> Json:
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def tool_call(call_id: str, name: str, arguments: str | Json) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def calls_of(message: Json) -> list[tuple[str, str, str]]:
    """Each call's id, name and arguments."""
    made = ((call["id"], call.get("function") or call.get("custom") or {}) for call in message.get("tool_calls") or ())
    return [(id_, call.get("name", "tool"), call.get("arguments", call.get("input", "{}"))) for id_, call in made]


def as_object(text: str, key: str = "input") -> Json:
    """For providers that take only objects as arguments or results. Models and tools also write other things."""
    try:
        value = json.loads(text or "{}")
    except json.JSONDecodeError:
        value = None
    return value if isinstance(value, dict) else {key: text}
