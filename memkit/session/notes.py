"""The extractive summary: the sentences most worth keeping, word for word, within a fixed size.

A note is never rewritten, so it cannot decay however many rounds it goes through. It can only be evicted.
Each kind of note has a share of the space, so a flood of one kind does not push out another.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..messages import starts_turn, text_of
from ..storage.sessions import MessageRow
from ..storage.tombstones import Tombstone
from ..text.keywords import keywords
from ..text.secrets import REDACTED, redact_reply
from ..text.sentences import sentences, without_code
from ..text.unicode import storable
from ..tokens import TokenCounter

# For each kind of note, its share when the user wrote it and when the assistant did.
_SHARES = {
    "prohibition": (16, 0),
    "identifier": (16, 6),
    "decision": (5, 1),
    "number": (5, 0.5),
    "personal": (2, 0.01),
    "remark": (0.1, 0.01),
    "routine": (0.5, 0.02),
}
_EDGE_SENTENCES = 100  # of a long message, the start and the end are read
_MAX_PASSED_OVER = 30  # notes too long for the space that is left
_IDENTIFIER = re.compile(r"\d{4}|#\d|\w[@_]\w|[A-Za-z]-?\d|\d[A-Z]")
_PROHIBITION = re.compile(
    r"\b(?:never|always|must|avoid|do not|don['’]?t (?!know|think|understand|see|get|mind)\w+|no circumstances"
    r"|not allowed|forbidden|can(?:not|['’]t)|should(?: not|n['’]t)|mustn['’]t|allergic"
    r"|nunca|jamais|niemals|никогда|нельзя)\b|^no \w+s\b|不要|禁止|绝不|ないで|絶対|절대",
    re.IGNORECASE,
)
_DECISION = re.compile(
    r"\b(?:decided?|decision|agreed?|chose|choose|go(?:ing)? with|let['’]s|settled|confirm(?:ed)?|booked|cancell?ed"
    r"|deadline|(?:i|we)(?:['’]ll| will| want| need| prefer)|my name)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d")
_NUMBERED_WORD = re.compile(r"(?<!\S)[^\s\d]*\d\S*")
_PERSONAL = re.compile(r"\b(?:i|my|we|our)\b", re.IGNORECASE)


class Note(NamedTuple):
    turn: int  # the number of the message that opened its turn
    kind: str
    by_user: bool
    speaker: str
    text: str

    @property
    def line(self) -> str:
        return f"{self.speaker}: {self.text}"


def load_notes(stored: str) -> list[Note]:
    return [Note(*note) for note in json.loads(stored)]


def take_notes(rows: Iterable[MessageRow], previous: str = "") -> Iterator[Note]:
    """Every sentence that the user or the assistant wrote, without secrets. `previous` was said just before."""
    turn, secret_words = 0, set[int]()
    for row in rows:
        role, text = row.message["role"], storable(text_of(row.message))
        if starts_turn(row.message) or not turn:
            turn, secret_words = row.seq, set()
        if role not in ("user", "assistant") or not text:
            continue
        by_user = role == "user"
        redacted = redact_reply(text, previous if by_user else "")
        found = sentences(without_code(redacted))
        del found[_EDGE_SENTENCES:-_EDGE_SENTENCES]
        for sentence in found:
            # A reply may repeat a secret without the words that gave it away.
            if sentence != REDACTED and not (secret_words and secret_words.intersection(keywords(sentence))):
                yield Note(turn, _kind(sentence, by_user), by_user, row.message.get("name") or role, sentence)
        if redacted != text:
            secret_words |= set(keywords(text)) - set(keywords(redacted))
        previous = text


def unforgotten(notes: list[Note], marks: Sequence[Tombstone]) -> list[Note]:
    """The notes that give away nothing that has been forgotten since their turn."""

    def betrays(note: Note) -> bool:
        said = set(keywords(note.text))
        for mark in marks:
            shared = len(mark.keywords & said) if note.turn <= mark.through else 0
            # A fact may be a part of a sentence or span several, and a reply can give it away in one word.
            if shared and (not note.by_user or 2 * shared >= min(len(mark.keywords), len(said))):
                return True
        return False

    return [note for note in notes if not betrays(note)] if marks else notes


def select_notes(notes: Sequence[Note], budget: int, count: TokenCounter) -> list[Note]:
    """The notes that fit the budget, in their order."""
    framing, passed_over, kept = count(""), 0, []
    for n in _by_priority(notes):
        if (cost := count(notes[n].line + "\n") - framing) <= budget:
            budget -= cost
            kept.append(n)
        elif (passed_over := passed_over + 1) > _MAX_PASSED_OVER:
            break
    return [notes[n] for n in sorted(kept)]


def _by_priority(notes: Sequence[Note]) -> list[int]:
    """The place of each distinct note. Kinds take turns, in proportion to their shares."""
    first_said = {note.line: n for n, note in reversed(list(enumerate(notes)))}
    likenesses = Counter[str]()
    groups: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for line, n in sorted(first_said.items(), key=lambda item: item[1]):
        # The third sentence that differs from others only in its numbers is routine.
        likenesses[likeness := _NUMBERED_WORD.sub("", line)] += 1
        groups["routine" if likenesses[likeness] > 2 else notes[n].kind, notes[n].by_user].append(n)
    waits = {}
    for (kind, by_user), members in groups.items():
        for place, n in enumerate(members):
            # Within a kind the middle gives way: the start sets up a conversation, and the end is where it stands.
            waits[n] = min(place + 1, len(members) - place + 1.5) / _SHARES[kind][not by_user]
    return sorted(waits, key=waits.__getitem__)


def _kind(sentence: str, by_user: bool) -> str:
    numbered = _NUMBER.search(sentence)
    if by_user and _PROHIBITION.search(sentence):
        return "prohibition"
    if (numbered or "@" in sentence or "_" in sentence) and _IDENTIFIER.search(sentence):
        return "identifier"
    if _DECISION.search(sentence):
        return "decision"
    if numbered:
        return "number"
    return "personal" if _PERSONAL.search(sentence) and not sentence.endswith("?") else "remark"
