"""Words and keywords. A keyword is a content word's stem, hashed so that it can be stored without the text."""

import re
import struct
import zlib
from collections.abc import Collection
from functools import lru_cache

import Stemmer

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_CJK}]+|[^\W_{_CJK}]+(?:'[a-z]+)?")
_IS_CJK = re.compile(f"[{_CJK}]").match
_STEMMER = Stemmer.Stemmer("english", 0)

_FUNCTION_WORDS = """
    a about after again all also am an and any anything are as at be because been before being both but by can could
    did do does doing done each either else ever for from had has have having he her here hers herself him himself his
    how i if im in into is it its itself ive just me might mine more most much must my myself no nor not now of off on
    once only or other our ours out over please really shall she should so some something such than that the their
    theirs them then there these they this those through to too up us very was we were what when where which while who
    whom whose why will with would yes yet you your yours
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
_NUMERALS = "zero one two three four five six seven eight nine ten eleven twelve"
DIGITS = {word: str(n) for n, word in enumerate(_NUMERALS.split())}


def words(text: str) -> list[str]:
    """Lower-case words. Scripts written without spaces give overlapping character pairs instead."""
    found: list[str] = _WORD.findall(text.lower().replace("’", "'"))
    if text.isascii():
        return found
    return [piece for word in found for piece in (_pairs(word) if _IS_CJK(word) else [word])]


def keywords(text: str) -> list[int]:
    return [key for word in words(text) if (key := keyword(word))]


@lru_cache(maxsize=50_000)
def keyword(word: str) -> int:
    """The keyword of a lower-case word, or 0 for a function word."""
    base = word.partition("'")[0]
    if base in STOP_WORDS or word.endswith("n't"):
        return 0
    return zlib.crc32(_STEMMER.stemWord(base).encode())


def pack(keys: Collection[int]) -> bytes:
    return struct.pack(f"<{len(keys)}I", *sorted(keys))


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)


def _pairs(run: str) -> list[str]:
    return [run[n : n + 2] for n in range(max(1, len(run) - 1))]
