"""Judges how a statement relates to an older one: it repeats it, replaces it, or holds beside it."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..models.embedders import Floats
from ..models.heads import read_network
from ..models.lexicon import WEIGHTS, lexicon
from ..models.network import Network, softmax
from ..text.keywords import keyword, words
from .extraction.people import subject

RELATIONS = ("replaces", "coexists", "repeats")

_NEGATION = re.compile(r"n't$|^(?:not|no|never|dont|cant|doesnt|nor|without)$")
_NAME = re.compile(r"(?<=[\w,:] )[A-Z][a-z]+")
_FILLER = frozenset(("a", "an", "the", "really", "also", "still", "too", "just", "please", "again"))
_CONTRACTIONS = {"i'm": "i am", "im": "i am", "i've": "i have", "ive": "i have", "don't": "do not", "dont": "do not"}
_CHANGE = re.compile(
    r"\b(?:now|nowadays|these days|any ?more|no (?:longer|more)|instead|new|actually|sorry|meant|correct\w*|wrong|typo"
    r"|mistake|turn(?:s|ed)|mov(?:ed|ing)|relocat\w+|switch\w+|swap\w+|chang\w+|replac\w+|(?:up|down)graded|updat\w+"
    r"|quit|stopped|g[ai]ven? up|left|sold|traded|cancell?ed|reschedul\w+|postponed|pushed|brought forward|gone|went"
    r"|(?:up|down|over|back) to|upped|raised|increased|lowered|reduced|dropped|doubled|halved|cut|promoted|retired|broke up"
    r"|split|divorced|died|passed away|going forward|from now|as of|ditched|rid|ended|closed|off|took over|taken over)\b",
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
    def subject(self) -> tuple[str, str]:
        return subject(self.text)


class Pair(NamedTuple):
    old: Claim
    new: Claim
    similarity: float
    old_slots: Floats
    new_slots: Floats

    @property
    def same_slot(self) -> float:
        return float(self.old_slots @ self.new_slots)

    @property
    def in_tension(self) -> bool:
        """Whether there is any sign of conflict. Without one, two statements on a topic simply both hold."""
        old, new = self.old, self.new
        shared = len(old.keywords & new.keywords)
        if self.same_slot > 0.4 or (new.announces_change and (shared or self.similarity > 0.3)):
            return True
        differ = old.negated != new.negated or bool(old.numbers - new.numbers and new.numbers - old.numbers)
        return shared > 0 and (differ or len(old.keywords - new.keywords) <= min(shared, 2))


def judge(pairs: Sequence[Pair]) -> Floats:
    """The probability of each of `RELATIONS`, for each pair."""
    worded = lexicon("revision").logits(pair_wording(pair.old, pair.new) for pair in pairs)
    return softmax(_network().logits(pair_inputs(pairs, worded)))


def pair_wording(old: Claim, new: Claim) -> set[str]:
    return {
        *(f"old {phrase}" for phrase in old.phrases - new.phrases),
        *(f"new {phrase}" for phrase in new.phrases - old.phrases),
        *(f"both {phrase}" for phrase in old.phrases & new.phrases),
    }


def pair_inputs(pairs: Sequence[Pair], worded: Floats) -> Floats:
    return np.concatenate([np.array([_measures(pair) for pair in pairs], np.float32), worded / 2], axis=1)


def _measures(pair: Pair) -> list[float]:
    old, new = pair.old, pair.new
    shared = len(old.keywords & new.keywords)
    same_slot = pair.same_slot
    same_subject = old.subject[0] == new.subject[0]
    return [
        4 * pair.similarity - 1.5,
        3 * same_slot,
        3 * same_slot * same_subject,
        float(pair.old_slots.sum()),
        float(pair.new_slots.sum()),
        min(shared, 3) / 2,
        shared == 0,
        2 * shared / max(1, len(old.keywords)),
        2 * shared / max(1, len(new.keywords)),
        min(len(old.keywords - new.keywords), 8) / 4,
        min(len(new.keywords - old.keywords), 8) / 4,
        old.keywords <= new.keywords,
        2 * new.announces_change,
        old.negated,
        new.negated,
        2 * (old.negated != new.negated and shared > 0),
        2 * bool(old.numbers - new.numbers and new.numbers - old.numbers),
        bool(old.numbers & new.numbers),
        bool(old.names - new.names and new.names - old.names),
        bool(old.names & new.names),
        2 * (not same_subject),
        same_subject and bool(old.subject[0]),
    ]


@cache
def _network() -> Network:
    with np.load(WEIGHTS / "lexicons.npz") as arrays:
        return read_network(arrays, "revision")
