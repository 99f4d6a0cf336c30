"""Characters that Python strings can hold but encoders and databases reject."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Replace unpaired surrogates, which UTF-8 cannot carry."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def storable(text: str) -> str:
    """Also replace NUL, which PostgreSQL rejects."""
    return encodable(text).replace("\0", " ")
