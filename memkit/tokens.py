"""Token counters. One call counts one message's text, so each adds the framing that providers put around it."""

import math
import string
from collections.abc import Callable

from .errors import import_extra

TokenCounter = Callable[[str], int]

_FRAMING = 4

# Tokens per UTF-8 byte, by class. Prose compresses well; digits, symbols, capitals and other scripts do not.
_CLASSES = (
    (string.ascii_lowercase + " ", 0.25),
    (string.ascii_uppercase, 0.8),
    (string.digits, 0.9),
    (string.punctuation + "\n\r\t", 0.9),
)
_OTHER_BYTE = 0.6
_CLASS_OF_BYTE = bytes(
    next((n for n, (members, _) in enumerate(_CLASSES) if chr(byte) in members), len(_CLASSES)) for byte in range(256)
)
_COSTS = (*(cost for _, cost in _CLASSES), _OTHER_BYTE)


def estimate_tokens(text: str) -> int:
    """The default counter. It needs no vocabulary, and errs high, most of all on code and CJK."""
    classes = text.encode("utf-8", "replace").translate(_CLASS_OF_BYTE)
    return _FRAMING + math.ceil(sum([cost * classes.count(n) for n, cost in enumerate(_COSTS)]))


def tiktoken_counter(encoding: str = "o200k_base") -> TokenCounter:
    """An exact counter for OpenAI's models. tiktoken downloads the vocabulary on first use."""
    encoder = import_extra("tiktoken", "tiktoken").get_encoding(encoding)
    return lambda text: _FRAMING + len(encoder.encode_ordinary(text))
