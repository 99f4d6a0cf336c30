"""Streams replies from an OpenAI-compatible endpoint."""

import json
from collections.abc import Iterator
from typing import Self

import httpx

from ..errors import InvalidInput, LLMError, describe
from ..llm import TIMEOUT_SECONDS
from ..messages import ChatMessage, text_of

_ADVICE = {401: "check the API key", 403: "check the API key", 404: "check --base-url and --model"}


class Endpoint:
    def __init__(self, base_url: str, model: str, api_key: str | None) -> None:
        if not base_url.startswith(("http://", "https://")):
            raise InvalidInput("--base-url must start with http:// or https://")
        self._url, self._model = f"{base_url.rstrip('/')}/chat/completions", model
        headers = [(b"Authorization", f"Bearer {api_key}".encode())] if api_key else []
        self._client = httpx.Client(headers=headers, timeout=TIMEOUT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def reply(self, messages: list[ChatMessage]) -> Iterator[str]:
        """The reply's text, piece by piece. Raises `LLMError` unless it arrives whole."""
        body = {"model": self._model, "messages": [_as_text(message) for message in messages], "stream": True}
        try:
            with self._client.stream("POST", self._url, json=body) as response:
                if not response.is_success:
                    advice = _ADVICE.get(response.status_code, "nothing was stored")
                    raise LLMError(f"the endpoint answered HTTP {response.status_code}; {advice}")
                yield from _pieces(response.iter_lines())
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise LLMError(f"the call to the endpoint failed: {describe(error)}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise LLMError("the endpoint's answer is not a Chat Completions stream") from error


def _pieces(lines: Iterator[str]) -> Iterator[str]:
    for data in (line.removeprefix("data:").strip() for line in lines if line.startswith("data:")):
        if data == "[DONE]":
            return
        chunk = json.loads(data)
        if chunk.get("error"):
            raise LLMError("the endpoint reported an error in the middle of its reply")
        for choice in chunk["choices"][:1]:
            yield (choice.get("delta") or {}).get("content") or ""
            if choice.get("finish_reason"):
                return
    raise LLMError("the endpoint's stream ended before the reply did")


def _as_text(message: ChatMessage) -> ChatMessage:
    """The session may have begun with another provider, whose own fields and media must stay behind."""
    sent: ChatMessage = {field: message[field] for field in ("role", "name", "tool_call_id") if field in message}
    if calls := message.get("tool_calls"):
        sent["tool_calls"] = [{f: call[f] for f in ("id", "type", "function", "custom") if f in call} for call in calls]
    return sent | {"content": text_of(message) or (None if calls else "[no text]")}
