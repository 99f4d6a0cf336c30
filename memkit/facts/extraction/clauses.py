"""Cuts a message into the clauses that are judged one by one. English grammar; other languages stay as sentences."""

import re
from typing import NamedTuple

from ...text.secrets import REDACTED
from ...text.sentences import sentences

HIDDEN_QUOTATION = '"…"'

_ASKING = (
    r"(?:(?:can|could|would|will|do|did|have|are) you|(?:can|could|should|shall|do|am) (?:i|we)"
    r"|is (?:it|that|there|this)|are there|does (?:it|that)"
    r"|(?:what|how|why|where|which)(?:['’]?s| is| are| do| does| should| can| would| about)"
    r"|how (?:much|many|long)|any (?:ideas?|tips|advice|suggestions|recommendations|thoughts)|please|pls"
    r"|(?:give|tell|help|make|write|show|find) me|i(?: was|['’]m| am) wondering|i (?:want|wanted) to know)\b"
)
_SUBJECT = r"(?:i|i['’]?(?:m|ve)|we|my|our)\b"
_OWN_VERB = r"(?:live|work|have|own|drive|study|speak|am)\b"
_JOINT = r"(?:[,;:]|\s[-–—]|—)\s?"
_SEAM = re.compile(
    rf"(?:{_JOINT}(?:(?:so|and|but) )?| (?:so|and|but) )(?={_ASKING})"
    rf"|(?:, (?:and|but)| and|;) (?={_SUBJECT} )(?!i (?:are|were|both|have been|went|got|had|just)\b)"
    rf"|,? and (?={_OWN_VERB})(?P<elided>)",
    re.IGNORECASE,
)
_ANY_SEAM = re.compile(r"[,;] | (?:and|but|so|with) ")
# These reach over the rest of the sentence, so a later clause cannot stand without them.
_SCOPE = re.compile(
    r"\b(?:if|unless|suppose|supposing|imagine|pretend|assum\w+|wish|maybe|perhaps|might|think|thinks|hope|doubt|said"
    r"|says|say|told|claims?|dreamt?|dreamed|forget|when|whenever|not true|used to|between)\b|[\"“(]",
    re.IGNORECASE,
)
# An object that stands for something said before, as in "I'm allergic to them".
LEANS_BACK = re.compile(r"(?:\S+ ){1,7}(?:it|them|those|one)(?: (?:\w+ ?){1,3})?\W*$", re.IGNORECASE)
_ASKS = re.compile(_ASKING, re.IGNORECASE)
_FIRST_PERSON = re.compile(r"i\b", re.IGNORECASE)
_FILLER = re.compile(
    r"^(?:(?:by the way|btw|anyway|also|oh|well|so|ok|okay|yeah|wow|haha|lol|hey|hi|hello|fyi|plus|actually|honestly)"
    r"(?:[,!:]| -) ?(?:and )?|(?:and|also|btw) (?=i\b|my\b))+",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"[\"“«][^\"“”«»\n]{1,2000}[\"”»]|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,2000}['’](?!\w)")
_QUOTED_SPEECH = re.compile(r"\b(?:i|my|me|we|forget|always|never)\b", re.IGNORECASE)
_LEAD_IN = re.compile(r"(?<=[^\d\s]):(?=\s|$)")


class Clause(NamedTuple):
    text: str
    line: int
    lead_in: bool = False  # it only serves to tell whether what follows its colon is the user's own


def clauses(text: str) -> list[Clause]:
    found: list[Clause] = []
    if _QUOTED.fullmatch(text := text.strip()):  # with nothing around them, the marks attribute it to nobody else
        text = text[1:-1]
    for line_number, line in enumerate(_QUOTED.sub(_hide_speech, text).splitlines()):
        if line.lstrip().startswith(">"):
            continue
        for sentence in sentences(line):
            if (colon := _LEAD_IN.search(sentence)) and colon.end() < len(sentence):
                found.append(Clause(sentence[: colon.end()], line_number, lead_in=True))
            pieces = (_FILLER.sub("", piece).strip(" ,;") for piece in _split(sentence))
            found += [Clause(piece, line_number) for piece in pieces if any(map(str.isalnum, piece))]
    return found


def _hide_speech(match: re.Match[str]) -> str:
    """A quoted title or term stays. A quoted sentence is somebody else's "I"."""
    inner = match[0][1:-1]
    titled = sum(word[:1].isupper() for word in inner.split()) * 2 > len(inner.split())
    return HIDDEN_QUOTATION if _QUOTED_SPEECH.search(inner) and inner.count(" ") >= 2 and not titled else match[0]


def _split(sentence: str) -> list[str]:
    if REDACTED in sentence:
        return [piece for piece in _ANY_SEAM.split(sentence) if REDACTED not in piece]
    pieces, start, subject = [], 0, ""
    for seam in _SEAM.finditer(sentence):
        before, after = subject + sentence[start : seam.start()], sentence[seam.end() :]
        elided = seam["elided"] is not None
        if _ASKS.match(after):
            separable = " " in before
        else:
            separable = before.count(" ") >= 2 and after.count(" ") >= 2 and not _SCOPE.search(before)
            # "and I" may complete a subject, as in "My best friend and I run a shop".
            compound = _FIRST_PERSON.match(after) and seam[0] == " and " and not _has_own_verb(before)
            dependent = compound or LEANS_BACK.match(after) or (elided and not _is_plainly_mine(before))
            separable = separable and not dependent
        if separable:
            pieces.append(before)
            start, subject = seam.end(), "I " * elided
    return [*pieces, subject + sentence[start:]]


def _has_own_verb(clause: str) -> bool:
    return bool(re.search(r"\b(?:i|im|ive|we|is|are|was|has)\b", clause, re.IGNORECASE))


def _is_plainly_mine(clause: str) -> bool:
    """Whether a verb after "and" has the same "I" as its subject, and no negation or infinitive to inherit."""
    return bool(_FIRST_PERSON.match(clause)) and not re.search(
        r"n['’]t\b|['’](?:ll|d)\b|\b(?:not|never|to|will|who|that)\b", clause
    )
