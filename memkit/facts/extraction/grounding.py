"""Checks an LLM's wording of a fact against what the user wrote.

Embeddings cannot tell "a dog" from "a cat", so a wording is trusted only if it says nothing that the user did not.
"""

import re

from ...text.dates import resolve_dates
from ...text.keywords import DIGITS, keyword, keywords, words
from ...text.secrets import redact
from ...text.sentences import is_question, sentences, without_code
from .findings import Utterance
from .people import last_person, subject

# A restatement needs these, and they claim nothing by themselves.
_CONNECTIVES = frozenset(keywords("user name named called currently recently years old"))
_ISO_DATE = re.compile(r"\b\d{4}-\d\d(?:-\d\d)?\b")
# A question can hold a fact, as in "I'm vegan, what can I cook?", but "Am I diabetic?" holds none.
_ABOUT_SELF = re.compile(r"\b(?:i(?:['’]m|['’]ve| am| have)|my|our|as an?)\b|^(?:i|we)\b", re.IGNORECASE)
_SPEAKER = re.compile(r"\b(?:i|im|ive|we|my|our|(?:the )?user)\b", re.IGNORECASE)
_SOMEONE_ELSE = re.compile(r"\b(?:he|she|they|you)\b", re.IGNORECASE)
_THE_USERS = re.compile(r"^(?:the )?user['’]s", re.IGNORECASE)
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
# A wording may neither add nor lose any of these.
_QUALIFIERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"n['’]t\b|\b(?:not?|never|nor|without|cannot|dont|cant|doesnt|pas|jamais|nicht|kein\w*|não|nunca|не|нет)\b"
        r"|[不没沒]|ない|ません|않",
        r"\b(?:if|might|maybe|perhaps|probably|possibly|would|could|wish|hop(?:e|es|ing)|think\w*|consider\w*)\b",
        r"\b(?:used to|former(?:ly)?|stopped|quit|gave up|ex)\b",
    )
]
_PREFIX = 6  # "allergy" and "allergic" share this many letters, though not a stem


def quoted_sentences(quote: str, message: str) -> str:
    """The whole sentences that a quote is taken from, since it may leave out a "not". Empty if there are none."""
    found = sentences(without_code(message))
    plain = ["".join(filter(str.isalnum, text.casefold())) for text in (quote, *found)]
    start = "".join(plain[1:]).find(plain[0])
    if not plain[0] or start < 0:
        return ""
    chosen, position = [], 0
    for sentence, letters in zip(found, plain[1:], strict=True):
        if position < start + len(plain[0]) and position + len(letters) > start:
            chosen.append(sentence)
        position += len(letters)
    return " ".join(chosen)


def is_faithful(fact: str, evidence: str, utterance: Utterance) -> bool:
    """Whether a fact keeps the evidence's subject, negation and hedges, and adds only what the context supplies."""
    if is_question(fact) or (is_question(evidence) and not _ABOUT_SELF.search(evidence)):
        return False
    if any(bool(qualifier.search(fact)) != bool(qualifier.search(evidence)) for qualifier in _QUALIFIERS):
        return False
    stated, said = _content(_without_dates(fact, evidence, utterance)), _content(evidence)
    dropped = _missing(said, stated)
    kept = [n for n, key in enumerate(said) if key not in dropped]
    # Words may go from either end. A gap would let "I love tea and hate coffee" become "I love coffee".
    if not kept or kept[-1] - kept[0] >= len(kept) or not _same_subject(fact, evidence, whole=not dropped):
        return False
    return _missing(_missing(stated, said), _content(_context(utterance))).keys() <= _CONNECTIVES


def _same_subject(fact: str, evidence: str, *, whole: bool) -> bool:
    fact = _THE_USERS.sub("my", fact)
    if relation := subject(evidence)[0]:
        return relation == subject(fact)[0]
    if subject(fact)[0]:
        return not _SPEAKER.search(evidence)
    if _SPEAKER.match(fact) and not _SPEAKER.search(evidence):
        return whole and not _SOMEONE_ELSE.search(evidence)  # "Vegan" is about the speaker, "Tor is vegan" is not
    return True


def _missing(wanted: dict[int, str], known: dict[int, str]) -> dict[int, str]:
    prefixes = {word[:_PREFIX] for word in known.values() if word.isalpha()}
    return {key: word for key, word in wanted.items() if key not in known and word[:_PREFIX] not in prefixes}


def _content(text: str) -> dict[int, str]:
    """Content words, by keyword."""
    found = (DIGITS.get(word, word) for word in words(text))
    return {key: word for word in found if (key := keyword(word))}


def _context(utterance: Utterance) -> str:
    """What a pronoun or a short answer may stand for. The other party's own claims are not part of it."""
    before = redact(utterance.prompted_by)[-400:]
    asked = [sentence for sentence in sentences(before) if is_question(sentence)]
    own = redact(f"{utterance.earlier_text}\n{utterance.text}")
    return " ".join([*asked[-1:], *_NAME.findall(before), last_person(own), utterance.speaker or ""])


def _without_dates(fact: str, evidence: str, utterance: Utterance) -> str:
    """Leave out the ISO dates that the evidence's own words resolve to."""
    resolved = _ISO_DATE.findall(resolve_dates(evidence, utterance.said_at))
    return _ISO_DATE.sub(lambda date: "" if date[0] in resolved else date[0], fact)
