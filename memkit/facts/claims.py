"""The parts of a statement that decide whether it conflicts with another."""

import re
from functools import cached_property
from itertools import pairwise

from ..text.keywords import DIGITS, keyword, words
from .extraction.findings import ASKED
from .extraction.people import subject
from .traits import FIRST_PERSON, is_tentative

_ATTRIBUTE = re.compile(r"\b(?:my|our) (?:new |current )?((?:\S+ ){0,3}?\S+?)(?: is| are|'s)\b(?! \w+ (?:is|are)\b)")
_NEGATION = re.compile(r"n't$|^(?:not|no|never|dont|cant|doesnt|nor|without|hates?|dislikes?|detest)$")
_NAME = re.compile(r"(?<=[\w,:] )[A-Z][a-z]+")
_FILLER = frozenset(("a", "an", "the", "really", "also", "still", "too", "just", "please", "again"))
_CONTRACTIONS = {"i'm": "i am", "im": "i am", "i've": "i have", "ive": "i have", "don't": "do not", "dont": "do not"}
_CORRECTION = re.compile(
    r"\b(?:sorry(?! to | about| for)|oops|meant|correct\w*|wrong|typo|mistake|misspoke|make that"
    r"|(?:^|is |are |was |it['’]?s )actually)\b",
    re.IGNORECASE,
)
_ENDING = re.compile(
    r"\b(?:any ?more|(?:no|any) longer|no more|quit|stopped|g[ai]ven? (?:up|away)|sold|cancell?ed|retired|broke up"
    r"|split|divorced|died|passed away|ditched|rid|ended|closed|resigned)\b",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:now(?! that)|nowadays|these days|instead|new|different|going forward|from (?:now|here)|as of"
    r"|turn(?:s|ed)(?! out \w+\W*$)|mov(?:ed|ing)|relocat\w+|switch\w+|swap\w+|chang\w+|replac\w+|updat\w+|traded"
    r"|reschedul\w+|postponed|pushed|brought forward|(?:up|down|over|(?:i['’]?m|we['’]re|am|are) back) to"
    r"|(?:up|down)graded|upped|raised|increased|lowered|reduced|dropped|doubled|halved|cut"
    r"|left|gone|went|off|promoted|t(?:ook|aken) over|joined|transferred|started)\b",
    re.IGNORECASE,
)
_ADDITION = re.compile(
    r"\b(?:also|too\W*$|as well|another|(?:my|our) (?:other|first|second)|extra|spare|former)\b",
    re.IGNORECASE,
)
_TALLY = re.compile(r"\b(?:so far|currently|in total|(?:i|we)(?:['’]ve| have) (?:already|now))\b", re.IGNORECASE)
_CALENDAR = """january february march april june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday"""
_CALENDAR_WORDS = frozenset(_CALENDAR.split())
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
        return {DIGITS.get(word, word) for word in self.words if word in DIGITS or not (word.isalpha() or "'" in word)}

    @cached_property
    def times(self) -> set[str]:
        return {word.removesuffix("s") for word in self.words} & _CALENDAR_WORDS

    @cached_property
    def names(self) -> set[str]:
        return set(_NAME.findall(self.text))

    @cached_property
    def dated(self) -> bool:
        return bool(_RESOLVED_DATE.search(self.text))

    @cached_property
    def negated(self) -> bool:
        return any(map(_NEGATION.search, self.words))

    @cached_property
    def announces_change(self) -> bool:
        return self.corrects or self.ends or bool(_CHANGE.search(self.text))

    @cached_property
    def corrects(self) -> bool:
        return bool(_CORRECTION.search(self.text))

    @cached_property
    def ends(self) -> bool:
        return bool(_ENDING.search(self.text))

    @cached_property
    def tallies(self) -> bool:
        return bool(_TALLY.search(self.text))

    @cached_property
    def adds(self) -> bool:
        return bool(_ADDITION.search(self.text))

    @cached_property
    def personal(self) -> bool:
        return self.text.startswith(ASKED) or bool(FIRST_PERSON.search(self.text))

    @cached_property
    def tentative(self) -> bool:
        return is_tentative(self.text) and not (self.ends or self.corrects)

    @cached_property
    def attribute(self) -> list[str]:
        """The words of X in "my X is Y", a form that implies there is only one."""
        found = _ATTRIBUTE.search(self.text.lower().replace("’", "'"))
        return found[1].split() if found else []

    @cached_property
    def subject(self) -> tuple[str, str]:
        return subject(self.text)
