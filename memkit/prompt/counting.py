"""What messages cost. Everything that is sent counts, and media counts the same however it is encoded."""

import json
import re
from collections.abc import Iterable
from typing import Any

from ..messages import ChatMessage, is_text
from ..tokens import TokenCounter

_MEDIA_TYPE = re.compile(r"image|audio|video|inline_data|(?:file|document)(?:_url|_data)?$")


class Meter:
    def __init__(self, count: TokenCounter, media_tokens: int) -> None:
        self.text = count
        self._media_tokens = media_tokens

    def messages(self, messages: Iterable[ChatMessage]) -> int:
        return sum(map(self.message, messages))

    def message(self, message: ChatMessage) -> int:
        content = message.get("content") or ""
        texts, media = ([content], 0) if isinstance(content, str) else _parts(content)
        for field, value in message.items():
            if value and field == "audio":
                media += 1
            elif value and field not in ("role", "content"):
                texts.append(_as_text(value))
        return self.text("".join(texts)) + media * self._media_tokens

    def block(self, text: str) -> int:
        return self.text(text) if text else 0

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
        elif _is_media(part):
            media += 1
        elif isinstance(part.get("content"), list):  # a tool result may hold media of its own
            inner_texts, inner_media = _parts(part["content"])
            texts += [_as_text(part | {"content": None}), *inner_texts]
            media += inner_media
        else:
            texts.append(_as_text(part))
    return texts, media


def _is_media(part: dict[str, Any]) -> bool:
    source = part.get("source")
    holds_text = isinstance(source, dict) and source.get("type") in ("text", "content")
    return not holds_text and bool(_MEDIA_TYPE.search(part["type"]))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
