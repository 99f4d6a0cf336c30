"""Token counters. One call counts one message's text, so each adds the framing that providers put around it."""

import math
import string
from collections.abc import Callable

from .errors import import_extra

TokenCounter = Callable[[str], int]

_FRAMING = 4

# Tokens for each UTF-8 byte. A character beyond ASCII is charged on its first byte.
_BYTE_COSTS = (
    (b"jkqxz", 1.0),  # rare in English, so they mark random strings and languages that tokenize badly
    (string.ascii_lowercase.encode(), 0.24),
    (b" ", 0.15),
    (string.ascii_uppercase.encode(), 0.75),
    (string.digits.encode(), 0.6),
    (range(0x80), 0.8),  # punctuation and line breaks
    (range(0xC2, 0xD0), 1.3),  # accented Latin, Greek
    (range(0xD0, 0xD4), 0.7),  # Cyrillic
    (range(0xD4, 0xE0), 1.0),  # Armenian, Hebrew, Arabic
    (range(0xE0, 0xF0), 1.6),  # Indic scripts, Thai, CJK, symbols
    (range(0xF0, 0xF8), 3.0),  # emoji
)
_SCALE = 80  # fits each cost into a byte, so that one `translate` prices a whole text
_COST = bytes(next((round(cost * _SCALE) for among, cost in _BYTE_COSTS if byte in among), 0) for byte in range(256))
_SHAPE = bytes.maketrans((string.ascii_letters + string.digits).encode(), b"a" * 26 + b"A" * 26 + b"0" * 10)


def estimate_tokens(text: str) -> int:
    """The default counter. It needs no vocabulary, and errs high, most of all on code and CJK."""
    data = text.encode("utf-8", "replace")
    shape = data.translate(_SHAPE)
    breaks = shape.count(b"aA") + shape.count(b"a0") + shape.count(b" 0")  # a token rarely spans one of these
    return _FRAMING + math.ceil(sum(data.translate(_COST)) / _SCALE + 1.3 * breaks)


def tiktoken_counter(encoding: str = "o200k_base") -> TokenCounter:
    """An exact counter for OpenAI's models. tiktoken downloads the vocabulary on first use."""
    encoder = import_extra("tiktoken", "tiktoken").get_encoding(encoding)
    return lambda text: _FRAMING + len(encoder.encode_ordinary(text))
