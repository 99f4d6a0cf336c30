"""Chat messages. The OpenAI Chat Completions shape is the one that memkit stores and returns."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from . import limits
from .errors import InvalidInput

ChatMessage = dict[str, Any]
MessageLike = str | Mapping[str, Any] | BaseModel

SYSTEM_ROLES = ("system", "developer")
_TEXT_PARTS = ("text", "input_text", "output_text")


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", hide_input_in_errors=True, defer_build=True)


class Part(_Open):
    """One item of a content list: text, an image, a thinking block or anything else a provider defines."""

    type: str
    text: str | None = None


class ToolCall(_Open):
    id: str


class Message(_Open):
    """One message. Fields that are not declared here are kept as given."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    name: str | None = None
    id: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None

    @model_validator(mode="after")
    def _tools_suit_the_role(self) -> Self:
        if self.role == "tool" and self.tool_call_id is None:
            raise ValueError("a tool message needs a tool_call_id")
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an assistant message can have tool_calls")
        return self


def parse_messages(given: MessageLike | Iterable[MessageLike], *, role: str = "user") -> list[ChatMessage]:
    """Validate one message or many into plain dicts that share nothing with the input. Bare text gets `role`."""
    many = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | BaseModel)
    items = list(islice(given, limits.MAX_BATCH_MESSAGES + 1)) if many else [given]
    if len(items) > limits.MAX_BATCH_MESSAGES:
        raise InvalidInput(f"one call takes at most {limits.MAX_BATCH_MESSAGES:,} messages")
    messages = [_parse(item, role, f"message {n}") for n, item in enumerate(items, start=1)]
    _check_role_order(messages)
    return messages


def text_of(message: Mapping[str, Any]) -> str:
    """A message's visible text, without media, thinking or tool calls."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or "" for part in content if is_text(part))


def is_text(part: Mapping[str, Any]) -> bool:
    return part["type"] in _TEXT_PARTS


def starts_turn(message: ChatMessage) -> bool:
    """Whether a person wrote this. Some providers carry tool results in the user role."""
    content = message.get("content")
    carries_results = isinstance(content, list) and any(part["type"] == "tool_result" for part in content)
    return message["role"] == "user" and not carries_results


def to_json(subject: str, value: object, max_bytes: int) -> str:
    """Serialize a caller's data as ASCII, which every database stores unchanged. SDK objects may be nested in it."""
    limits.check_nesting(subject, value)
    try:
        encoded = json.dumps(value, default=_dump_model, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{subject} cannot be stored as JSON: {error}") from None
    if len(encoded) > max_bytes:
        raise InvalidInput(f"{subject} takes {len(encoded):,} bytes as JSON; the limit is {max_bytes:,}")
    return encoded


def _dump_model(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it contains an object of type {type(value).__name__}")


def _parse(item: object, role: str, subject: str) -> ChatMessage:
    if isinstance(item, str):
        item = {"role": role, "content": item}
    message: ChatMessage = json.loads(to_json(subject, item, limits.MAX_MESSAGE_BYTES))
    try:
        Message.model_validate(message)
    except ValidationError as error:
        raise InvalidInput.from_validation(subject, error) from None
    if (length := len(text_of(message))) > limits.MAX_MESSAGE_TEXT_CHARS:
        raise InvalidInput(f"{subject} has {length:,} characters; the limit is {limits.MAX_MESSAGE_TEXT_CHARS:,}")
    if message.get("id") is not None:
        limits.check_id(f"the id of {subject}", message["id"])
    if message.get("name"):
        limits.check_id(f"the name of {subject}", message["name"])
    return message


def _check_role_order(messages: list[ChatMessage]) -> None:
    """Refuse a result that nothing asked for. Results that open a batch may answer a call stored earlier."""
    calls: set[str] = set()
    opening = True
    for n, message in enumerate(messages, start=1):
        if message["role"] != "tool":
            opening = False
            calls.update(call["id"] for call in message.get("tool_calls") or ())
        elif not opening and message["tool_call_id"] not in calls:
            raise InvalidInput(f"message {n} is a tool result, but no message before it makes that tool call")
