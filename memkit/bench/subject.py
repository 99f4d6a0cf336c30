"""memkit as the system under test, driven through its public interface."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from ..manager import MemoryManager
from ..messages import text_of
from .cases import Case
from .systems import Injected, Item, System


class Memkit(System):
    """Keeps its store in `folder`. Every session has expired and been swept before the first question."""

    def __init__(self, folder: Path, **settings: Any) -> None:
        self._now = datetime.now(UTC)
        self._settings: dict[str, Any] = settings | {
            "db": str(folder / "memory.db"),
            "session_ttl": timedelta(seconds=30),
            "clock": lambda: self._now,
        }
        self.memory = self.open()

    def open(self, **settings: Any) -> MemoryManager:
        """Another manager on the same store and clock."""
        return MemoryManager(**self._settings | settings)

    def learn(self, user: str, case: Case) -> None:
        for n, (at, messages) in enumerate(case.sessions):
            self._now = at
            self.memory.append(messages, user_id=user, session_id=f"{user}-{n}", at=at)
        self.memory.flush()
        self._now = case.asked_at
        self.memory.sweep()

    def ask(self, user: str, question: str) -> Injected:
        return injected_by(self.memory, user, question)

    def stored(self, user: str) -> list[str]:
        return [fact.text for fact in self.memory.facts(user_id=user)]

    def close(self) -> None:
        self.memory.close()


def injected_by(memory: MemoryManager, user: str, question: str) -> Injected:
    """All that a new session's first prompt holds besides the question."""
    prompt = memory.build_prompt(question, user_id=user, session_id=f"{user}-new")
    before, _, after = "".join(map(text_of, prompt.messages)).rpartition(question.strip())
    items = [Item(fact.text, fact.sources, fact.replaced_by is None) for fact in prompt.facts]
    return Injected((before + after).strip(), items)
