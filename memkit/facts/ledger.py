"""A user's facts while a batch is applied to them in memory, and the changes that must then be committed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..models.embedders import Floats
from ..models.heads import Heads
from ..storage.facts import FactRow
from ..storage.tombstones import Tombstone
from .index import UserIndex


@dataclass
class Outcome:
    added: dict[str, FactRow] = field(default_factory=dict)
    changed: dict[str, FactRow] = field(default_factory=dict)
    tombstones: list[Tombstone] = field(default_factory=list)


class Ledger:
    """Facts are known by their position in `index`. Drafts follow the stored ones, hidden until they are admitted."""

    def __init__(self, index: UserIndex, drafts: Sequence[FactRow], heads: Heads, now: float) -> None:
        self.outcome = Outcome()
        self.heads = heads
        self.index = index.updated(drafts, index.version, heads)
        self.rows = list(self.index.rows)
        self.stored = len(index.rows)
        self.visible = self.index.visible(now)
        self.visible[self.stored :] = False
        self.former = self.index.columns.former.copy()
        self._now = now

    def similarity(self, vector: Floats) -> Floats:
        return self.heads.similarity(np.vecdot(self.index.columns.vectors, vector))

    def admit(self, n: int) -> None:
        self.visible[n] = True
        self.outcome.added[self.rows[n].id] = self.rows[n]

    def hide(self, n: int) -> None:
        self.visible[n] = False
        self.change(n, forgotten_at=self._now)

    def set_successor(self, n: int, successor: int | None) -> None:
        self.former[n] = successor is not None
        self.change(n, replaced_by=None if successor is None else self.rows[successor].id)

    def change(self, n: int, **values: Any) -> None:
        row = self.rows[n] = replace(self.rows[n], **values)
        (self.outcome.changed if n < self.stored else self.outcome.added)[row.id] = row
