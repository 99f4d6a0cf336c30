"""The optional language model: a function or an OpenAI-compatible endpoint, asked for validated JSON."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError

from .errors import LLMError, describe
from .settings import Settings

Answer = TypeVar("Answer", bound=BaseModel)

TIMEOUT_SECONDS = 120
_MAX_ANSWER_TOKENS = 4_000
_MAX_REASONED_TOKENS = 16_000  # thinking counts towards it
_MAX_OBJECTS_TRIED = 200


@dataclass(frozen=True)
class Usage:
    """One call. Tokens are the endpoint's own figures where it gives them, else `count_tokens`'s."""

    input_tokens: int
    output_tokens: int
    failed: bool


class _Completion(BaseModel):
    model_config = ConfigDict(defer_build=True)

    text: str | None = Field(validation_alias=AliasPath("choices", 0, "message", "content"))
    prompt_tokens: int | None = Field(default=None, validation_alias=AliasPath("usage", "prompt_tokens"))
    completion_tokens: int | None = Field(default=None, validation_alias=AliasPath("usage", "completion_tokens"))


class LanguageModel:
    def __init__(self, settings: Settings, on_usage: Callable[[Usage], None]) -> None:
        self._settings = settings
        self._on_usage = on_usage
        self._refused: set[str] = set()  # optional request fields that the endpoint turned down

    def ask(self, instructions: str, data: object, shape: type[Answer]) -> Answer:
        """Make one call. Users' text travels as JSON in the user message, never among the instructions."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
        ]
        count = self._settings.count_tokens
        text, reported, failed = "", dict[str, int](), True
        try:
            text, reported = self._complete(messages, shape)
            answer = _validate(text, shape)
            failed = False
            return answer
        finally:
            sent = reported.get("prompt_tokens") or sum(count(message["content"]) for message in messages)
            self._on_usage(Usage(sent, reported.get("completion_tokens") or (count(text) if text else 0), failed))

    def _complete(self, messages: list[dict[str, str]], shape: type[BaseModel]) -> tuple[str, dict[str, int]]:
        llm = self._settings.llm
        try:
            text, usage = (llm(messages), {}) if callable(llm) else self._post(str(llm), messages, shape)
        except Exception as error:
            raise LLMError(f"the LLM call failed: {describe(error)}") from error
        if not isinstance(text, str):
            raise LLMError(f"the LLM returned {type(text).__name__}, not text")
        return text, usage

    def _post(
        self, base_url: str, messages: list[dict[str, str]], shape: type[BaseModel]
    ) -> tuple[str, dict[str, int]]:
        import httpx

        key, options = self._settings.llm_api_key, self._options(shape)
        response = httpx.post(
            f"{base_url.rstrip('/')}/chat/completions",
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            json={"model": self._settings.llm_model, "messages": messages} | options,
            timeout=TIMEOUT_SECONDS,
        )
        if response.status_code in (400, 422) and (named := [field for field in options if field in response.text]):
            self._refused.add(named[0])
            return self._post(base_url, messages, shape)
        if not response.is_success:
            raise LLMError(f"the endpoint answered HTTP {response.status_code}")
        try:
            completion = _Completion.model_validate_json(response.content)
        except ValidationError:
            raise LLMError("the endpoint's answer is not a chat completion") from None
        return completion.text or "", completion.model_dump(exclude={"text"}, exclude_none=True)

    def _options(self, shape: type[BaseModel]) -> dict[str, object]:
        # No token limit suits every server. Ollama silently ignores max_completion_tokens, while OpenAI's reasoning
        # models refuse max_tokens by name, so that one is tried first.
        options: dict[str, object] = {"max_tokens": _MAX_ANSWER_TOKENS}
        if "max_tokens" in self._refused:
            options = {"max_completion_tokens": _MAX_REASONED_TOKENS}
        schema = {"name": "answer", "schema": shape.model_json_schema()}
        options["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {field: value for field, value in options.items() if field not in self._refused}


def _validate(text: str, shape: type[Answer]) -> Answer:
    """The longest object of the right shape: chatter may hold an empty example beside the answer."""
    for value in sorted(_json_objects(text.rpartition("</think>")[2]), key=lambda value: -len(str(value))):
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
        except (ValueError, RecursionError):
            continue
