"""Keeps the prompts of tool loops in progress, so that a client made anew for each request still finds them.

A prompt that was evicted, or is held by another process, is rebuilt from the store.
"""

import threading
from collections.abc import Hashable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cachetools import TTLCache

from memkit import MemoryManager, Prompt

MAX_CHARS = 32_000_000  # for each manager
_SECONDS = 3_600


class Held(NamedTuple):
    prompt: Prompt
    question_id: object
    calling: bool = False
    """A model call was begun and has not been recorded."""


_lock = threading.Lock()
_caches: WeakKeyDictionary[MemoryManager, "TTLCache[Hashable, Held]"] = WeakKeyDictionary()


def get(memory: MemoryManager, key: Hashable) -> Held | None:
    with _lock:
        return _cache(memory).get(key)


def put(memory: MemoryManager, key: Hashable, held: Held | None) -> None:
    """None releases the key."""
    with _lock:
        if held:
            _cache(memory)[key] = held
        else:
            _cache(memory).pop(key, None)


def _cache(memory: MemoryManager) -> "TTLCache[Hashable, Held]":
    if memory not in _caches:
        _caches[memory] = TTLCache(MAX_CHARS, _SECONDS, getsizeof=_size)
    return _caches[memory]


def _size(held: Held) -> int:
    prompt = held.prompt
    texts = [str(message.get("content")) for message in prompt.messages] + [fact.text for fact in prompt.decisions]
    return min(MAX_CHARS, 4 * prompt.tokens.total + sum(len(text) + 300 for text in texts))
