"""Limits on input. Each is set well above real use and is checked before any work is done."""

from .errors import InvalidInput
from .text.unicode import storable

MAX_ID_CHARS = 512
MAX_MESSAGE_TEXT_CHARS = 8_000_000
MAX_MESSAGE_BYTES = 64_000_000  # as JSON, inline images and files included
MAX_BATCH_MESSAGES = 200_000
MAX_NESTING = 64
MAX_FACT_CHARS = 10_000
MAX_STATE_BYTES = 1_000_000


def check_id(name: str, value: object) -> str:
    return _check_text(name, value, MAX_ID_CHARS)


def check_fact_text(value: object) -> str:
    return _check_text("a fact's text", value, MAX_FACT_CHARS)


def _check_text(name: str, value: object, limit: int) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{name} must be a string, not {type(value).__name__}")
    if len(value) > limit:
        raise InvalidInput(f"{name} has {len(value):,} characters; the limit is {limit:,}")
    if not value.strip():
        raise InvalidInput(f"{name} must not be empty")
    if storable(value) != value:
        raise InvalidInput(f"{name} must not contain NUL or unpaired surrogate characters")
    return value


def check_nesting(name: str, value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        # Keyed by identity, so that a structure that contains itself twice cannot grow exponentially.
        containers = {id(item): item for item in level if isinstance(item, dict | list | tuple)}.values()
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise InvalidInput(f"{name} is nested more than {MAX_NESTING} levels deep")
