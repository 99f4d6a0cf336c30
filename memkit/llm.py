"""The optional language model: a function or an OpenAI-compatible endpoint, asked for validated JSON."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from .errors import LLMError, describe
from .settings import Settings

Answer = TypeVar("Answer", bound=BaseModel)

TIMEOUT_SECONDS = 120
_MAX_ANSWER_TOKENS = 2_000
_MAX_OBJECTS_TRIED = 200


@dataclass(frozen=True)
class Usage:
    """One call. Tokens are the endpoint's own figures where it gives them, else `count_tokens`'s."""

    input_tokens: int
    output_tokens: int
    failed: bool


class LanguageModel:
    def __init__(self, settings: Settings, on_usage: Callable[[Usage], None]) -> None:
        self._settings = settings
        self._on_usage = on_usage

    def ask(self, instructions: str, data: object, shape: type[Answer]) -> Answer:
        """Make one call. Users' text travels as JSON in the user message, never among the instructions."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
        ]
        count = self._settings.count_tokens
        text, reported, failed = "", dict[str, int](), True
        try:
            text, reported = self._complete(messages)
            answer = _validate(text, shape)
            failed = False
            return answer
        finally:
            sent = reported.get("prompt_tokens") or sum(count(message["content"]) for message in messages)
            self._on_usage(Usage(sent, reported.get("completion_tokens") or (count(text) if text else 0), failed))

    def _complete(self, messages: list[dict[str, str]]) -> tuple[str, dict[str, int]]:
        llm = self._settings.llm
        try:
            text, usage = (llm(messages), {}) if callable(llm) else self._post(str(llm), messages)
        except Exception as error:
            raise LLMError(f"the LLM call failed: {describe(error)}") from error
        if not isinstance(text, str):
            raise LLMError(f"the LLM returned {type(text).__name__}, not text")
        return text, usage

    def _post(self, base_url: str, messages: list[dict[str, str]]) -> tuple[str, dict[str, int]]:
        import httpx

        key = self._settings.llm_api_key
        response = httpx.post(
            f"{base_url.rstrip('/')}/chat/completions",
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            json={
                "model": self._settings.llm_model,
                "messages": messages,
                "response_format": {"type": "json_object"},
                "max_completion_tokens": _MAX_ANSWER_TOKENS,
            },
            timeout=TIMEOUT_SECONDS,
        )
        if not response.is_success:
            raise LLMError(f"the endpoint answered HTTP {response.status_code}")
        body = response.json()
        return body["choices"][0]["message"]["content"], body.get("usage") or {}


def _validate(text: str, shape: type[Answer]) -> Answer:
    for value in _json_objects(text.rpartition("</think>")[2]):
        try:
            return shape.model_validate(value)
        except ValidationError:
            continue
    raise LLMError("the LLM's answer held no JSON of the requested shape")


def _json_objects(text: str) -> Iterator[object]:
    """Models wrap their JSON in fences and chatter, which may contain braces too."""
    decoder = json.JSONDecoder()
    for brace in islice(re.finditer(r"\{", text), _MAX_OBJECTS_TRIED):
        try:
            yield decoder.raw_decode(text, brace.start())[0]
        except json.JSONDecodeError:
            continue
