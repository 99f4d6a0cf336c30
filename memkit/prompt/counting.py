"""What messages cost. Everything that is sent counts, and media counts the same however it is encoded."""

import json
from collections.abc import Iterable
from typing import Any

from ..messages import ChatMessage, is_text
from ..tokens import TokenCounter

_FRAMING_FIELDS = ("role", "content", "name")
_MEDIA_WORDS = ("image", "audio", "video", "file", "document", "inline_data")


class Meter:
    def __init__(self, count: TokenCounter, media_tokens: int) -> None:
        self.text = count
        self._media_tokens = media_tokens

    def messages(self, messages: Iterable[ChatMessage]) -> int:
        return sum(map(self.message, messages))

    def message(self, message: ChatMessage) -> int:
        content = message.get("content") or ""
        texts, media = ([content], 0) if isinstance(content, str) else _parts(content)
        if len(message) > 2:
            texts.append(message.get("name") or "")
            texts += [_as_text(value) for field, value in message.items() if value and field not in _FRAMING_FIELDS]
        return self.text("".join(texts)) + media * self._media_tokens

    def tools(self, tools: list[Any]) -> int:
        return self.text(_as_text(tools)) if tools else 0


def _parts(parts: list[Any]) -> tuple[list[str], int]:
    """The text in a list of parts, and how many are media."""
    texts, media = [], 0
    for part in parts:
        if not isinstance(part, dict) or not isinstance(part.get("type"), str):
            texts.append(_as_text(part))
        elif is_text(part):
            texts.append(part.get("text") or "")
        elif any(word in part["type"] for word in _MEDIA_WORDS):
            media += 1
        elif isinstance(part.get("content"), list):  # a tool result may hold media of its own
            inner_texts, inner_media = _parts(part["content"])
            texts += [_as_text(part | {"content": None}), *inner_texts]
            media += inner_media
        else:
            texts.append(_as_text(part))
    return texts, media


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
