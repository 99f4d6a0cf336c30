"""What a memory system must do to be scored, and the baselines that only resend the transcript."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from .cases import Case


class Item(NamedTuple):
    """One memory in a prompt."""

    text: str
    sources: Sequence[str]
    current: bool = True  # False if the prompt marks it as replaced


class Injected(NamedTuple):
    text: str  # all that memory adds to the prompt, framing included
    items: list[Item]


class System(ABC):
    """Learns one user, and is asked that user's questions before it learns the next."""

    @abstractmethod
    def learn(self, user: str, case: Case) -> None: ...

    @abstractmethod
    def ask(self, user: str, question: str) -> Injected: ...

    @abstractmethod
    def stored(self, user: str) -> list[str]: ...

    def close(self) -> None:  # noqa: B027 - not every system holds resources
        """Release files and threads."""


class Transcript(System):
    """Resends the last `turns` turns, or all, as if every session were one conversation. No budget applies."""

    def __init__(self, turns: int | None = None) -> None:
        self._turns = turns
        self._kept: list[dict[str, Any]] = []

    def learn(self, user: str, case: Case) -> None:
        messages = [message for session in case.sessions for message in session.messages]
        starts = [n for n, message in enumerate(messages) if message["role"] == "user"] + [len(messages)]
        first = 0 if self._turns is None or self._turns >= len(starts) else starts[-1 - self._turns]
        self._kept = messages[first:]

    def ask(self, user: str, question: str) -> Injected:
        items = [Item(message["content"], [message["id"]]) for message in self._kept]
        return Injected("\n".join(item.text for item in items), items)

    def stored(self, user: str) -> list[str]:
        return [message["content"] for message in self._kept]
