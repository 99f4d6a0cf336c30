"""What extractors read, and what they find."""

from dataclasses import dataclass, field
from datetime import datetime

from ...models.embedders import Encoded
from ...storage.facts import Source

ASKED = "(Asked:"  # opens a short answer that is kept with its question


@dataclass(frozen=True)
class Utterance:
    """A user's message. Only `text` is evidence."""

    session: int
    source: Source
    speaker: str | None
    said_at: datetime
    text: str
    prompted_by: str = ""  # what the other party said just before
    earlier_text: str = ""  # this speaker's message before this one
    earlier_seq: int = 0
    among_people: bool = False  # it is one of several named people talking, with no assistant between them


@dataclass(frozen=True)
class Statement:
    utterance: Utterance
    text: str
    encoded: Encoded
    standing: bool = False
    cues: frozenset[int] = frozenset()
    replaces: tuple[str, ...] | None = None  # an LLM's verdict; None leaves it to the reconciler


@dataclass(frozen=True)
class ForgetRequest:
    """With no topic, it takes back what the speaker has just said."""

    utterance: Utterance
    topic: str = ""
    encoded: Encoded | None = None
    everything: bool = False


Finding = Statement | ForgetRequest


@dataclass
class Extraction:
    findings: list[Finding] = field(default_factory=list)
    frames: dict[int, str] = field(default_factory=dict)  # by session: the frame that it was left in
    rejected: list[str] = field(default_factory=list)  # the reason for each proposal that was refused
