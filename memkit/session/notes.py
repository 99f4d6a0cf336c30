"""The extractive summary: the sentences most worth keeping, word for word, within a fixed size.

A note is never rewritten, so it cannot decay however many rounds it goes through. It can only be evicted,
and then the lightest go first.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..messages import text_of
from ..storage.sessions import MessageRow
from ..text.secrets import REDACTED, redact_reply
from ..text.sentences import sentences, without_code
from ..text.unicode import storable
from ..tokens import TokenCounter

_EDGE_SENTENCES = 25  # of a long message, the start and the end are read
_IDENTIFIER = re.compile(r"\b(?=[\w-]{0,40}\d)(?=[\w-]{0,40}[A-Za-z])[\w-]{5,}|\d{4}|#\d|\w@\w|\w_\w")
_PROHIBITION = re.compile(
    r"\b(?:never|always|must|avoid|do not|don['’]?t (?!know|think|understand|see|get|mind)\w+|no circumstances"
    r"|not allowed|forbidden|can(?:not|['’]t)|should(?: not|n['’]t)|mustn['’]t|allergic)\b|^no \w+s\b",
    re.IGNORECASE,
)
_DECISION = re.compile(
    r"\b(?:decided?|decision|agreed?|chose|choose|go(?:ing)? with|let['’]s|settled|confirm(?:ed)?|booked|cancell?ed"
    r"|deadline|(?:i|we)(?:['’]ll| will| want| need| prefer)|my name)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+")
_VARIABLE = re.compile(r"\S*\d\S*")
_ABOUT_THE_USER = re.compile(r"\b(?:i|my|we|our)\b", re.IGNORECASE)


class Note(NamedTuple):
    seq: int
    weight: int
    speaker: str
    text: str

    @property
    def line(self) -> str:
        return f"{self.speaker}: {self.text}"


def load_notes(stored: str) -> list[Note]:
    return [Note(*note) for note in json.loads(stored)]


def take_notes(rows: Iterable[MessageRow]) -> Iterator[Note]:
    """Every sentence that the user or the assistant wrote, without secrets, weighed."""
    previous = ""
    for row in rows:
        role, text = row.message["role"], text_of(row.message)
        if role not in ("user", "assistant"):
            continue
        found = sentences(without_code(redact_reply(storable(text), previous if role == "user" else "")))
        del found[_EDGE_SENTENCES:-_EDGE_SENTENCES]
        for sentence in found:
            if sentence != REDACTED:
                yield Note(row.seq, _weigh(sentence, role), row.message.get("name") or role, sentence)
        previous = text


def select_notes(notes: Sequence[Note], budget: int, count: TokenCounter) -> list[Note]:
    """The notes that fit the budget, in their order."""
    first_said = {note.line: n for n, note in reversed(list(enumerate(notes)))}
    likenesses = Counter[str]()
    classes: dict[int, list[int]] = defaultdict(list)
    for n in sorted(first_said.values()):
        # The third sentence that differs from others only in its numbers is routine.
        likeness = _VARIABLE.sub("", notes[n].line)
        likenesses[likeness] += 1
        classes[notes[n].weight - 4 * (likenesses[likeness] > 2)].append(n)
    framing = count("")
    kept = []
    for weight in sorted(classes, reverse=True):
        members = classes[weight]
        # Among equals the middle gives way: the start sets up a conversation, and the end is where it stands.
        for place in sorted(range(len(members)), key=lambda place: min(place, len(members) - 0.5 - place)):
            if budget <= 0:
                break
            if (cost := count(notes[members[place]].line + "\n") - framing) <= budget:
                budget -= cost
                kept.append(members[place])
            else:
                budget -= 1  # a few long notes may be passed over, but not thousands
    return [notes[n] for n in sorted(kept)]


def _weigh(sentence: str, role: str) -> int:
    by_user = role == "user"
    if by_user and _PROHIBITION.search(sentence):
        return 8
    if _IDENTIFIER.search(sentence):
        return 8 if by_user else 6
    if _DECISION.search(sentence):
        return 7 if by_user else 4
    if _NUMBER.search(sentence):
        return 6 if by_user else 3
    if by_user and _ABOUT_THE_USER.search(sentence) and not sentence.endswith("?"):
        return 5
    return int(by_user) + (len(sentence) > 20)
