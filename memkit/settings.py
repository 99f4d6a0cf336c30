"""Settings, from keyword arguments or `MEMKIT_*` environment variables."""

import inspect
import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

import pytimeparse2
from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import InvalidInput
from .tokens import TokenCounter, estimate_tokens

DEFAULT_DATABASE = "memkit.db"


def _read_duration(value: object) -> object:
    seconds = pytimeparse2.parse(value) if isinstance(value, str) else None
    return value if seconds is None else seconds


# Written as "90", "5m", "1h30m" or ISO 8601.
Duration = Annotated[timedelta, BeforeValidator(_read_duration), Field(gt=timedelta(0), le=timedelta(days=365_000))]


def aware(moment: datetime, name: str = "at") -> datetime:
    """A time with its offset. A naive one is local time, as `datetime.now()` gives."""
    if not isinstance(moment, datetime):
        raise InvalidInput(f"{name} must be a datetime, not {type(moment).__name__}")
    return moment if moment.tzinfo else moment.astimezone()


class Settings(BaseSettings):
    """All that a `MemoryManager` can be told. docs/settings.md describes each field."""

    model_config = SettingsConfigDict(
        env_prefix="MEMKIT_",
        env_parse_none_str="none",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    db: str = Field(default=DEFAULT_DATABASE, min_length=1, repr=False)

    strategy: Literal["summary", "window", "full"] = "summary"
    max_turns: int = Field(default=40, ge=1)
    max_prompt_tokens: int = Field(default=16_000, ge=1)
    memory_tokens: int = Field(default=500, ge=0)
    summary_tokens: int = Field(default=600, ge=0)
    media_tokens: int = Field(default=1_600, ge=0)
    count_tokens: TokenCounter = estimate_tokens

    session_ttl: Duration | None = timedelta(hours=24)
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)

    # None adopts what the store recorded.
    embedder: Any = None
    vector_store: str | None = Field(default=None, pattern=r"^(exact|chroma|https?://.+)$")
    cache_bytes: int = Field(default=128_000_000, ge=0)
    recall_timeout: Duration | None = None

    llm: str | Callable[[list[dict[str, str]]], str] | None = Field(default=None, repr=False)
    llm_model: str | None = None
    llm_api_key: SecretStr | None = None
    llm_rules: str = ""
    llm_grace: Duration = timedelta(hours=1)

    @field_validator("embedder")
    @classmethod
    def _names_a_model(cls, embedder: object) -> object:
        if embedder is None or callable(embedder) or (isinstance(embedder, str) and embedder.strip()):
            return embedder
        if isinstance(embedder, os.PathLike):
            return os.fspath(embedder)
        raise ValueError("give a model's name, a folder, or a function from a list of texts to their vectors")

    @field_validator("count_tokens")
    @classmethod
    def _counts(cls, count: TokenCounter) -> TokenCounter:
        if not isinstance(count("text"), int):
            raise ValueError("it must return a whole number, such as len(encode(text))")
        return count

    @field_validator("llm", "embedder")
    @classmethod
    def _is_not_async(cls, given: object) -> object:
        if inspect.iscoroutinefunction(given):
            raise ValueError("give a plain function, not an async one: it is called from a thread")
        return given

    @model_validator(mode="after")
    def _endpoint_is_complete(self) -> Self:
        if isinstance(self.llm, str) and not (self.llm.startswith(("http://", "https://")) and self.llm_model):
            raise ValueError("llm must be a function, or an endpoint's base URL together with llm_model")
        return self

    def now(self) -> datetime:
        return aware(self.clock(), "the clock's result")
