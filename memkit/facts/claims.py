"""The parts of a statement that decide whether it conflicts with another."""

import re
from functools import cached_property
from itertools import pairwise

from ..text.keywords import keyword, words
from .extraction.people import subject

_ATTRIBUTE = re.compile(r"\b(?:my|our) (?:new |current )?((?:\S+ ){0,3}?\S+?)(?: is| are|'s)\b(?! \w+ (?:is|are)\b)")
_NEGATION = re.compile(r"n't$|^(?:not|no|never|dont|cant|doesnt|nor|without)$")
_NAME = re.compile(r"(?<=[\w,:] )[A-Z][a-z]+")
_FILLER = frozenset(("a", "an", "the", "really", "also", "still", "too", "just", "please", "again"))
_CONTRACTIONS = {"i'm": "i am", "im": "i am", "i've": "i have", "ive": "i have", "don't": "do not", "dont": "do not"}
_CHANGE = re.compile(
    r"\b(?:now|nowadays|these days|any ?more|no (?:longer|more)|instead|new|actually|sorry|meant|correct\w*|wrong|typo"
    r"|mistake|turn(?:s|ed)|mov(?:ed|ing)|relocat\w+|switch\w+|swap\w+|chang\w+|replac\w+|(?:up|down)graded|updat\w+"
    r"|quit|stopped|g[ai]ven? up|left|sold|traded|cancell?ed|reschedul\w+|postponed|pushed|brought forward|gone|went"
    r"|(?:up|down|over|back) to|upped|raised|increased|lowered|reduced|dropped|doubled|halved|cut|promoted"
    r"|retired|broke up|split|divorced|died|passed away|going forward|from (?:now|here)|as of|ditched|rid|ended"
    r"|closed|off|t(?:ook|aken) over|joined|transferred|started|single)\b",
    re.IGNORECASE,
)
_RESOLVED_DATE = re.compile(r" \((?:about )?\d{4}[\d-]{0,6}\)")


class Claim:
    """A statement's text, taken apart on demand."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def signature(self) -> str:
        """Equal for statements that differ only in case, punctuation and filler."""
        found = [_CONTRACTIONS.get(word, word) for word in words(self.text) if word not in _FILLER]
        return " ".join(found + re.findall(r"[+#$£€%]|-(?=\d)|\d[.,]\d", self.text)) or self.text

    @cached_property
    def words(self) -> list[str]:
        return words(_RESOLVED_DATE.sub("", self.text))

    @cached_property
    def keywords(self) -> set[int]:
        return set(map(keyword, self.words)) - {0}

    @cached_property
    def phrases(self) -> set[str]:
        tokens = ["^", *("0" if word[0].isdigit() else word.replace("'", "") for word in self.words)]
        return {*tokens, *map(" ".join, pairwise(tokens))}

    @cached_property
    def numbers(self) -> set[str]:
        return {word for word in self.words if not word.isalpha() and "'" not in word}

    @cached_property
    def names(self) -> set[str]:
        return set(_NAME.findall(self.text))

    @cached_property
    def negated(self) -> bool:
        return any(map(_NEGATION.search, self.words))

    @cached_property
    def announces_change(self) -> bool:
        return bool(_CHANGE.search(self.text))

    @cached_property
    def attribute(self) -> list[str]:
        """The words of X in "my X is Y", a form that implies there is only one."""
        found = _ATTRIBUTE.search(self.text.lower().replace("’", "'"))
        return found[1].split() if found else []

    @cached_property
    def subject(self) -> tuple[str, str]:
        return subject(self.text)
