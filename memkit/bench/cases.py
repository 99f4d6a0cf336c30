"""What a user said over several sessions, and what they ask later."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from .words import Keys


class Session(NamedTuple):
    at: datetime
    messages: list[dict[str, Any]]  # each has an id that is unique for its user, and text as its content


@dataclass(frozen=True)
class Question:
    text: str
    evidence: dict[str, Keys] = field(default_factory=dict)  # by message id; empty if it needs no memory
    kind: str = "impersonal"
    answer: str = ""
    outdated: dict[str, Keys] = field(default_factory=dict)  # messages that later ones overruled
    sessions: frozenset[int] = frozenset()  # the positions of the evidence sessions, where those are labelled


@dataclass(frozen=True)
class Case:
    sessions: list[Session]
    questions: list[Question]
    asked_at: datetime

    def said(self) -> list[str]:
        """The user's own turns."""
        return [m["content"] for _, messages in self.sessions for m in messages if m["role"] == "user"]
