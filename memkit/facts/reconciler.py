"""Fits new findings into a user's facts. It works in memory; the learner commits the outcome."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..models.embedders import Floats
from ..storage.facts import FactRow, Pin
from ..storage.tombstones import Tombstone, buried
from ..text.keywords import keywords, pack
from .claims import Claim
from .encoder import Model
from .extraction.findings import Finding, ForgetRequest, Statement
from .index import UserIndex, speaker_code
from .revision import Pair, judge, slot_agreement

_CANDIDATES = 4
_NOMINATED = 0.3
_REPLACES_ALONE, _REPLACES_IN_A_CROWD = 0.15, 0.65
_REPLACES_UNANNOUNCED = 0.35
_REPEATS = 0.9
_ON_TOPIC = 0.42
_MAX_SOURCES = 50
_ONE_SITTING_SECONDS = 3_600


@dataclass
class Outcome:
    added: dict[str, FactRow] = field(default_factory=dict)
    changed: dict[str, FactRow] = field(default_factory=dict)
    tombstones: list[Tombstone] = field(default_factory=list)


def new_fact_id() -> str:
    return uuid.uuid4().hex[-16:]


def reconcile(
    findings: Sequence[Finding], index: UserIndex, marks: Sequence[Tombstone], model: Model, now: float
) -> Outcome:
    """Apply findings in the order they were said."""
    drafts = {n: _draft(f, n, model) for n, f in enumerate(findings) if isinstance(f, Statement)}
    reconciler = _Reconciler(index, list(drafts.values()), model, now)
    for n, finding in enumerate(findings):
        if isinstance(finding, ForgetRequest):
            reconciler.forget(finding)
        elif not buried(marks, finding.utterance.source.seq, finding.text):
            reconciler.learn(drafts[n].id, finding.replaces)
    return reconciler.outcome


def _draft(statement: Statement, part: int, model: Model) -> FactRow:
    said = statement.utterance
    row = FactRow(
        id=new_fact_id(),
        session=said.session,
        seq=said.source.seq,
        part=part,
        text=statement.text,
        speaker=said.speaker,
        said_at=said.said_at,
        confirmed_at=said.said_at.timestamp(),
        sources=(said.source,),
        pin=Pin.STANDING if statement.standing else Pin.NONE,
        cues=pack(statement.cues),
    )
    return model.stamp(row, statement.encoded)


class _Reconciler:
    def __init__(self, index: UserIndex, drafts: list[FactRow], model: Model, now: float) -> None:
        self.outcome = Outcome()
        self._heads = model.heads
        self._now = now
        self._stored = len(index.rows)
        # Drafts join a scratch copy of the index, and become visible one by one as they are learned.
        self._index = index.updated(drafts, index.version, model.heads)
        self._rows = list(self._index.rows)
        self._visible = self._index.visible(now)
        self._visible[self._stored :] = False
        self._former = self._index.columns.former.copy()
        self._claims: dict[int, Claim] = {}

    def learn(self, fact_id: str, replaces: tuple[str, ...] | None) -> None:
        new = self._index.positions[fact_id]
        columns = self._index.columns
        live = self._visible & ~self._former & (columns.speakers == columns.speakers[new])
        similarity = self._similarity(columns.vectors[new])
        # Similarity only nominates. So does giving a value for the same attribute, in whatever words.
        nomination = np.where(live, similarity + 0.5 * slot_agreement(columns.slots, columns.slots[new]), 0)
        nominees = np.flatnonzero(nomination > _NOMINATED)
        others = nominees[np.argsort(-nomination[nominees])[:_CANDIDATES]].tolist()

        twins = (n for n in np.flatnonzero(live & (similarity > 0.8)).tolist() if self._is_twin(n, new))
        if (twin := next(twins, None)) is not None:
            return self._merge(new, twin)
        named = [n for n in map(self._index.positions.get, replaces or ()) if n is not None and live[n]]
        if replaces is not None:  # the LLM has judged what was stored before this batch
            others = [n for n in others if n >= self._stored]
        ordered = [self._by_time(other, new) for other in others]
        pairs = [self._pair(*pair, float(similarity[n])) for pair, n in zip(ordered, others, strict=True)]
        verdicts = judge(pairs).tolist() if pairs else []
        for other, pair, (_, _, repeats) in zip(others, pairs, verdicts, strict=True):
            if repeats > _REPEATS and self._adds_nothing(new, other, pair):
                return self._merge(new, other)
        self._visible[new] = True
        self._set(new)
        # The more facts a topic already has, the likelier it is that the new one merely joins them.
        needed = np.interp(len(nominees), (2, 12), (_REPLACES_ALONE, _REPLACES_IN_A_CROWD))
        judged = zip(ordered, pairs, verdicts, strict=True)
        outdated = [
            order
            for order, pair, (odds, _, _) in judged
            if odds > max(needed, 0 if pair.new.announces_change else _REPLACES_UNANNOUNCED)
            and self._may_replace(*order, pair)
        ]
        for earlier, later in outdated + [self._by_time(other, new) for other in named]:
            self._former[earlier] = True
            self._set(earlier, replaced_by=self._rows[later].id)
        return None

    def forget(self, request: ForgetRequest) -> None:
        said, columns = request.utterance, self._index.columns
        seq = said.source.seq
        # What was added directly has no speaker, and what was said after the request is not covered by it.
        own = self._visible & (columns.speakers == speaker_code(said.speaker)) & (columns.seqs <= seq)
        if request.everything:
            chosen = set(np.flatnonzero(own).tolist())
        elif request.encoded:
            chosen = self._on_topic(request.topic, request.encoded.vector, own)
            self.outcome.tombstones.append(Tombstone.over(request.topic, seq))
        else:
            just_said = own & (columns.seqs == seq)
            chosen = set(
                np.flatnonzero(just_said if just_said.any() else own & (columns.seqs == said.earlier_seq)).tolist()
            )
        while chosen:
            for n in chosen:
                self._visible[n] = False
                self._set(n, forgotten_at=self._now)
                self.outcome.tombstones.append(Tombstone.over(self._rows[n].text, seq, self._rows[n].id))
            gone = {self._rows[n].id for n in chosen}
            history = {
                n for n in np.flatnonzero(self._former & self._visible).tolist() if self._rows[n].replaced_by in gone
            }
            if request.topic or request.everything:
                chosen = history  # earlier values are on the same topic
                continue
            for n in history:  # the statement was taken back, so what it replaced holds again
                self._former[n] = False
                self._set(n, replaced_by=None)
            break

    def _on_topic(self, topic: str, vector: Floats, own: np.ndarray) -> set[int]:
        keys = set(keywords(topic))
        matched = np.zeros(len(own))
        for key in keys:
            matched[self._index.keywords.holders(key)] += 1 / len(keys)
        similarity = np.where(own, self._similarity(vector), 0)
        slot = np.vecdot(self._index.columns.slots, self._heads.judge("slot", vector[None])[0, 1:])
        by_meaning = similarity >= max(_ON_TOPIC, 0.85 * similarity.max(initial=0))
        found = own & ((matched > 0.6) | by_meaning | ((slot > 0.5) & (similarity > 0.2)))
        if not found.any():
            found = own & (similarity + 0.2 * matched >= max(0.35, (similarity + 0.2 * matched)[own].max(initial=0)))
        return set(np.flatnonzero(found).tolist())

    def _similarity(self, vector: Floats) -> Floats:
        return self._heads.similarity(np.vecdot(self._index.columns.vectors, vector))

    def _claim(self, n: int) -> Claim:
        return self._claims.get(n) or self._claims.setdefault(n, Claim(self._rows[n].text))

    def _is_twin(self, first: int, second: int) -> bool:
        return self._claim(first).signature == self._claim(second).signature

    def _by_time(self, first: int, second: int) -> tuple[int, int]:
        """Earlier, then later: by when each was last said, not by when it arrived."""
        times = [(self._rows[n].confirmed_at, self._rows[n].seq) for n in (first, second)]
        return (first, second) if times[0] <= times[1] else (second, first)

    def _pair(self, earlier: int, later: int, similarity: float) -> Pair:
        slots = self._index.columns.slots
        return Pair(self._claim(earlier), self._claim(later), similarity, slots[earlier], slots[later])

    def _adds_nothing(self, new: int, other: int, pair: Pair) -> bool:
        said, known = self._claim(new), self._claim(other)
        novel = set(keywords(said.text)) - set(keywords(known.text))
        same = said.negated == known.negated and said.subject == known.subject
        return (
            same
            and pair.similarity > 0.85
            and len(novel) <= 1
            and said.numbers <= known.numbers
            and said.names <= known.names
        )

    def _may_replace(self, earlier: int, later: int, pair: Pair) -> bool:
        old, new = self._rows[earlier], self._rows[later]
        # What follows a statement at once tends to enlarge on it: "I bought a Civic." "It's a manual."
        at_once = old.session == new.session and new.confirmed_at - old.confirmed_at < _ONE_SITTING_SECONDS
        if at_once and not (pair.new.announces_change or pair.old.keywords & pair.new.keywords):
            return False
        return old.seq != new.seq and old.pin in (Pin.NONE, new.pin) and pair.in_tension

    def _merge(self, new: int, into: int) -> None:
        """A repeat adds its source, and leaves the fact's text and date as they were."""
        known, repeat = self._rows[into], self._rows[new]
        sources = tuple(dict.fromkeys((*known.sources, *repeat.sources)))
        if len(sources) > _MAX_SOURCES:
            sources = (sources[0], *sources[2:])
        self._set(into, sources=sources, confirmed_at=max(known.confirmed_at, repeat.confirmed_at))

    def _set(self, n: int, **values: object) -> None:
        row = self._rows[n] = replace(self._rows[n], **values) if values else self._rows[n]  # type: ignore[arg-type]
        (self.outcome.changed if n < self._stored else self.outcome.added)[row.id] = row
