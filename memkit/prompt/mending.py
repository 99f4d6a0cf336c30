"""Makes a stored turn acceptable to providers. Storage is never changed.

Each turn is mended alone, so it reads the same in every prompt that holds it.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ..messages import SYSTEM_ROLES, ChatMessage, is_text, starts_turn
from ..text.unicode import encodable

INTERRUPTED = "[This call was interrupted. Its outcome is unknown.]"
NO_REPLY = "[no reply]"
NO_MESSAGE = "[no message]"

_THINKING_PARTS = ("thinking", "redacted_thinking", "reasoning")
_THINKING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks")
_NOT_IN_NAMES = re.compile(r"[\s<|\\/>]")


def mend_turn(stored: Sequence[ChatMessage], *, finished: bool = True) -> list[ChatMessage]:
    """A user message, then assistant messages, each call directly followed by its result.

    An unfinished turn keeps its thinking, and its last calls stay open.
    """
    messages = [sendable(m, keep_thinking=not finished) for m in stored if m["role"] not in SYSTEM_ROLES]
    if not messages:
        return []
    if not starts_turn(messages[0]):
        messages.insert(0, {"role": "user"})
    mended = [messages[0] if messages[0].get("content") else messages[0] | {"content": NO_MESSAGE}]
    steps = _steps(messages[1:])
    for step in steps:
        message, results = step
        if message["role"] == mended[-1]["role"] == "assistant" and not mended[-1].get("tool_calls"):
            message = _joined(mended.pop(), message)
        mended.append(message)
        for call, result in zip(message.get("tool_calls", ()), results, strict=True):
            if result or finished or step is not steps[-1]:
                mended.append(result or {"role": "tool", "tool_call_id": call["id"], "content": INTERRUPTED})
    if finished and mended[-1]["role"] != "assistant":
        mended.append({"role": "assistant", "content": NO_REPLY})
    return mended


def sendable(message: ChatMessage, *, keep_thinking: bool = True) -> ChatMessage:
    """A copy without memkit's own `id`, and without what providers refuse: blank text, empty lists, spaces in names."""
    content = message.get("content")
    if len(message) == 2 + ("id" in message) and isinstance(content, str) and content.strip():
        return {"role": message["role"], "content": encodable(content)}
    dropped = ("id",) if keep_thinking else ("id", *_THINKING_FIELDS)
    sent = {field: value for field, value in message.items() if field not in dropped}
    if isinstance(content, list):
        content = [part for part in content if not is_text(part) or (part.get("text") or "").strip()]
        sent["content"] = [part for part in content if keep_thinking or part["type"] not in _THINKING_PARTS] or None
    elif content is not None and not content.strip() and message["role"] != "tool":
        sent["content"] = None
    if message["role"] == "tool" and sent.get("content") is None:
        sent["content"] = ""
    if not sent.get("content") and isinstance(sent.get("refusal"), str):
        sent["content"] = sent.pop("refusal").strip() or None
    if not sent.get("tool_calls", True):
        del sent["tool_calls"]
    if name := sent.get("name"):
        sent["name"] = _NOT_IN_NAMES.sub("_", name)[:64]
    elif "name" in sent:
        del sent["name"]
    return with_encodable_text(sent)


def with_encodable_text(message: ChatMessage) -> ChatMessage:
    text = json.dumps(message, ensure_ascii=False)
    return message if (clean := encodable(text)) == text else dict(json.loads(clean))


def with_unique_call_ids(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Rename a mended transcript's repeated call ids, which some providers refuse. Other messages are not copied."""
    seen: set[str] = set()
    awaited: list[tuple[str, str]] = []  # the old and new ids of the latest calls
    unique = []
    for message in messages:
        if calls := message.get("tool_calls"):
            awaited = [(call["id"], _unused(call["id"], seen)) for call in calls]
            if any(old != new for old, new in awaited):
                renamed = [call | {"id": new} for call, (_, new) in zip(calls, awaited, strict=True)]
                message = message | {"tool_calls": renamed}
        elif message["role"] == "tool":
            old, new = awaited.pop([old for old, _ in awaited].index(message["tool_call_id"]))
            message = message if old == new else message | {"tool_call_id": new}
        unique.append(message)
    return unique


def shortened(turn: Sequence[ChatMessage], chars: int, roles: Sequence[str]) -> list[ChatMessage]:
    """The turn with the middle cut out of each long text in these roles. Thinking and arguments stay whole."""

    def cut(text: str) -> str:
        note = f"\n[… {len(text) - chars:,} characters left out …]\n"
        return text if len(text) <= chars + len(note) else text[: chars // 2] + note + text[-chars // 2 :]

    def shorten(content: Any) -> Any:
        if isinstance(content, list):
            return [part | {"text": cut(part["text"])} if is_text(part) else part for part in content]
        return content and cut(content)

    return [m | {"content": shorten(m.get("content"))} if m["role"] in roles else m for m in turn]


def _steps(messages: Sequence[ChatMessage]) -> list[tuple[ChatMessage, list[ChatMessage | None]]]:
    """Each message that says something, with the result of each of its calls.

    Ids may repeat, so a result answers the latest message that still awaits it. One that nothing awaits is left out.
    """
    steps: list[tuple[ChatMessage, list[ChatMessage | None]]] = []
    awaited: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for message in messages:
        if message["role"] == "tool":
            if places := awaited[message["tool_call_id"]]:
                step, call = places.pop()
                steps[step][1][call] = message
        elif (calls := message.get("tool_calls", ())) or message.get("content"):
            for call in reversed(range(len(calls))):
                awaited[calls[call]["id"]].append((len(steps), call))
            steps.append((message, [None] * len(calls)))
    return steps


def _joined(first: ChatMessage, second: ChatMessage) -> ChatMessage:
    contents = [content for content in (first.get("content"), second.get("content")) if content]
    if all(isinstance(content, str) for content in contents):
        return first | second | {"content": "\n\n".join(contents)}
    parts = [[{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents]
    return first | second | {"content": [part for group in parts for part in group]}


def _unused(call_id: str, seen: set[str]) -> str:
    unique = call_id if call_id and call_id not in seen else f"{call_id[:30]}_{len(seen)}"
    if unique in seen:
        return _unused(f"_{unique}", seen)
    seen.add(unique)
    return unique
