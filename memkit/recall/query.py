"""Turns a message into a query that makes sense alone."""

import re
from collections.abc import Iterable

from ..text.keywords import keywords
from ..text.unicode import storable

_EDGE_CHARS = 500
_MAX_TURNS_BACK = 3

_CARRIES_ON = re.compile(
    r"\W{0,3}(?:(?:ok|okay|thanks|great|hmm|right|so|but)\W{1,3}){0,2}"
    r"(?:(?:and |or )?(?:what|how) about|(?:any|what|who|where)(?:thing|one|where)? else|same (?:for|with|but)|why\W*$"
    r"|(?:tell me )?more\b|any (?:other|more)s?\W*$|(?P<bare>and|or)\b)",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:(?:the|that|this|which|another|an?|any) (?:\w+ ){0,2}ones?\b(?! (?:who|that|of)\b)|instead\W*$"
    r"|the (?:former|latter|same)\b)"
    r"|\b(?P<pronoun>(?<!time is )(?<!day is )it(?!(?:['’]s)? (?:\w+ ){0,2}to\b)(?! going)"
    r"|its|they|them|their|he|she|him|his|her|those|(?<!is )(?<!are )there(?=\W*$)|(?:is|was|does|would|will) that"
    r"|(?:that|this|these)(?=\W*$| (?:is|was|be|cost|work|mean|take|include)s?\b))\b",
    re.IGNORECASE,
)
_ANTECEDENT = re.compile(r"\b(?i:my|our|an?|the) \w+|(?<=\w )[A-Z][a-z]+|[.:!?] ")
_NEW_TOPIC = re.compile(
    r"\b(?:by the way|btw|unrelated|anyway|(?:another|different|new|separate) (?:topic|note|question))", re.I
)


def standalone_query(message: str, earlier: Iterable[str]) -> str:
    """The message, after the turns that it follows up. `earlier` is the user's previous messages, newest first."""
    parts = [_clip(message)]
    for _, previous in zip(range(_MAX_TURNS_BACK), earlier, strict=False):
        if not is_follow_up(parts[0]):
            break
        parts.insert(0, _clip(previous))
    return " ".join(parts)


def is_follow_up(text: str) -> bool:
    if len(text) > 200 or _NEW_TOPIC.search(text):
        return False
    size = len(keywords(text))
    if (opening := _CARRIES_ON.match(text)) and (size <= 2 or not opening["bare"]):
        return True
    pointer = _POINTS_BACK.search(text)
    return (
        pointer is not None and size <= 6 and not (pointer["pronoun"] and _ANTECEDENT.search(text, 0, pointer.start()))
    )


def _clip(text: str) -> str:
    """People put their request before or after what they paste."""
    text = text.strip()
    return storable(text if len(text) <= 2 * _EDGE_CHARS else f"{text[:_EDGE_CHARS]} … {text[-_EDGE_CHARS:]}")
