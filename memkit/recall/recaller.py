"""Finds the facts for a query: rank them, then gate them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..facts.encoder import Encoder
from ..facts.fact import Fact
from ..facts.indexes import Indexes
from ..settings import Settings
from ..storage.facts import FactRow
from ..storage.users import User
from .gate import Need, Verdict, decide, read_intent
from .ranking import rank
from .vector_stores import VectorStore


class Candidate(NamedTuple):
    row: FactRow
    score: float
    relevant: bool


@dataclass(frozen=True)
class Recalled:
    need: Need = Need.NOTHING
    candidates: list[Candidate] = field(default_factory=list)  # pinned facts first, then best first
    predecessors: dict[str, list[str]] = field(default_factory=dict)

    def fact(self, candidate: Candidate) -> Fact:
        return Fact.from_row(candidate.row, self.predecessors.get(candidate.row.id, ()), candidate.score)


class Recaller:
    def __init__(self, settings: Settings, encoder: Encoder, indexes: Indexes, store: VectorStore) -> None:
        self._settings = settings
        self._encoder = encoder
        self._indexes = indexes
        self._store = store

    def recall(self, user: User, query: str, *, gated: bool = True, most: int = 0) -> Recalled:
        """Without the gate, every candidate is relevant, and pins and replaced facts get no special place."""
        if user.version == 0:  # no fact was ever stored, so the model need not even load
            return Recalled()
        model = self._encoder.load()
        index = self._indexes.get(user, model)
        now = self._settings.now()
        visible = index.visible(now.timestamp())
        if not visible.any():
            return Recalled()
        [encoded] = model.embedder.encode([query])
        intent = read_intent(query, encoded, index, model.heads)
        live = visible & ~index.columns.former
        meaning = model.heads.similarity(self._store.cosines(index, encoded.vector))
        prior = 0.5 * intent.bearing if intent.need is Need.ADVICE else 0.0
        eligible = visible if gated and intent.about_the_past else live
        ranking = rank(index, query, encoded, meaning, eligible, prior, now.date(), most)
        ungated = Verdict(Need.RECALL, ranking.scores, np.ones(len(ranking.positions), np.bool_))
        need, scores, relevant = decide(intent, ranking, index) if gated else ungated
        order = np.argsort(-scores, kind="stable")
        ranked = zip(ranking.positions[order].tolist(), scores[order].tolist(), relevant[order].tolist(), strict=True)
        found = {n: Candidate(index.rows[n], score, keep) for n, score, keep in ranked}
        pinned = np.flatnonzero(live & (index.columns.pins > 0)).tolist() if gated else []
        pinned.sort(key=lambda n: (-index.rows[n].pin, -index.rows[n].confirmed_at, -n))
        first = [found.pop(n, Candidate(index.rows[n], 0.0, False)) for n in pinned]
        return Recalled(need, first + list(found.values()), index.predecessors)
