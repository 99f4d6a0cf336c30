"""memkit and its peers by name, on one budget and one token counter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memkit import MemoryManager
from memkit.bench.subject import Memkit, injected_by

from .peers import BUDGET, DEEP_HITS, PEERS, Contender, Explored, count_tokens


class MemkitContender(Memkit, Contender):
    """Other budgets are served by further managers on the same store, so nothing is learned twice."""

    def __init__(self, folder: Path, **settings: Any) -> None:
        super().__init__(folder, memory_tokens=BUDGET, count_tokens=count_tokens, **settings)
        self._by_budget: dict[int, MemoryManager] = {}

    def explore(self, user: str, question: str, budgets: Sequence[int]) -> Explored:
        self._by_budget |= {n: self.open(memory_tokens=n) for n in budgets if n not in self._by_budget}
        facts = self.memory.search(question, user_id=user, limit=DEEP_HITS)
        ranking = list(dict.fromkeys(source for fact in facts for source in fact.sources))
        return Explored(ranking, {budget: injected_by(self._by_budget[budget], user, question) for budget in budgets})

    def close(self) -> None:
        for memory in self._by_budget.values():
            memory.close()
        super().close()


CONTENDERS = {"memkit": MemkitContender, **PEERS}
