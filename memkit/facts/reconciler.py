"""Fits new findings into a user's facts. It works in memory; the learner commits the outcome."""

import uuid
from collections.abc import Sequence

import numpy as np

from ..storage.facts import FactRow, Pin
from ..storage.tombstones import Tombstone, buried
from ..text.keywords import keywords, pack
from .claims import Claim
from .encoder import Model
from .extraction.findings import Finding, ForgetRequest, Statement
from .hiding import obey
from .index import UserIndex
from .ledger import Ledger, Outcome
from .revision import Pair, judge, slot_agreement

_CANDIDATES = 4
_CROWD = 12
_NOMINATED, _NOMINATED_IN_A_CROWD = 0.3, 0.5
_REPLACES_ALONE, _REPLACES_IN_A_CROWD = 0.15, 0.65
_REPLACES_UNANNOUNCED = 0.35
_REPEATS = 0.9
_MAX_SOURCES = 50
_ONE_SITTING_SECONDS = 3_600


def new_fact_id() -> str:
    return uuid.uuid4().hex[-16:]


def reconcile(
    findings: Sequence[Finding], index: UserIndex, marks: Sequence[Tombstone], model: Model, now: float
) -> Outcome:
    """Apply findings in the order they were said."""
    drafts = {n: _draft(f, n, model) for n, f in enumerate(findings) if isinstance(f, Statement)}
    ledger = Ledger(index, list(drafts.values()), model.heads, now)
    reconciler = _Reconciler(ledger)
    for n, finding in enumerate(findings):
        if isinstance(finding, ForgetRequest):
            obey(finding, ledger)
        elif not buried(marks, finding.utterance.source.seq, finding.text):
            reconciler.learn(ledger.index.positions[drafts[n].id], finding.replaces)
    return ledger.outcome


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
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._rows = ledger.rows
        self._claims: dict[int, Claim] = {}

    def learn(self, new: int, replaces: tuple[str, ...] | None) -> None:
        """`replaces` is an LLM's verdict on the facts that were stored before this batch."""
        ledger, columns = self._ledger, self._ledger.index.columns
        live = ledger.visible & ~ledger.former & (columns.speakers == columns.speakers[new])
        similarity = ledger.similarity(columns.vectors[new])
        for other in np.flatnonzero(live & (similarity > 0.8)).tolist():
            if self._claim(other).signature == self._claim(new).signature:
                return self._merge(new, other)

        # Similarity only nominates. So does giving a value for the same attribute, in whatever words.
        nomination = np.where(live, similarity + 0.5 * slot_agreement(columns.slots, columns.slots[new]), 0)
        nominees = np.flatnonzero(nomination > _NOMINATED)
        # The more facts the topic and the user already have, the likelier it is that the new one merely joins them.
        crowd = len(nominees) + np.count_nonzero(live) / 50
        needed = float(np.interp(crowd, (2, _CROWD), (_REPLACES_ALONE, _REPLACES_IN_A_CROWD)))
        if crowd > _CROWD:  # there, a distant fact hardly ever passes the judge
            nominees = nominees[nomination[nominees] > _NOMINATED_IN_A_CROWD]
        outdated = [n for n in map(ledger.index.positions.get, replaces or ()) if n is not None and live[n]]
        for other in nominees[np.argsort(-nomination[nominees])[:_CANDIDATES]].tolist():
            if replaces is not None and other < ledger.stored:
                continue
            earlier, later = self._by_time(other, new)
            claims = self._claim(earlier), self._claim(later)
            pair = Pair(*claims, float(similarity[other]), columns.slots[earlier], columns.slots[later])
            # The rules are cheap, and seldom leave anything for the judge to decide.
            if self._adds_nothing(new, other, pair) and judge(pair).repeats > _REPEATS:
                return self._merge(new, other)
            least = needed if pair.new.announces_change else max(needed, _REPLACES_UNANNOUNCED)
            if self._may_replace(earlier, later, pair) and (pair.recounts or judge(pair).replaces > least):
                outdated.append(other)
        ledger.admit(new)
        for other in outdated:
            ledger.set_successor(*self._by_time(other, new))
        return None

    def _claim(self, n: int) -> Claim:
        return self._claims.get(n) or self._claims.setdefault(n, Claim(self._rows[n].text))

    def _by_time(self, first: int, second: int) -> tuple[int, int]:
        """Earlier, then later: by when each was last said, not by when it arrived."""
        times = [(self._rows[n].confirmed_at, self._rows[n].seq) for n in (first, second)]
        return (first, second) if times[0] <= times[1] else (second, first)

    def _adds_nothing(self, new: int, other: int, pair: Pair) -> bool:
        said, known = self._claim(new), self._claim(other)
        return (
            pair.similarity > 0.85
            and (said.negated, said.subject) == (known.negated, known.subject)
            and len(set(keywords(said.text)) - set(keywords(known.text))) <= 1
            and said.numbers <= known.numbers
            and said.names <= known.names
            and said.times <= known.times
        )

    def _may_replace(self, earlier: int, later: int, pair: Pair) -> bool:
        old, new = self._rows[earlier], self._rows[later]
        if old.seq == new.seq or old.pin not in (Pin.NONE, new.pin) or not pair.in_tension:
            return False
        # What follows a statement at once tends to enlarge on it, and not to replace it.
        at_once = old.session == new.session and new.confirmed_at - old.confirmed_at < _ONE_SITTING_SECONDS
        return not at_once or pair.new.announces_change or bool(pair.old.keywords & pair.new.keywords)

    def _merge(self, new: int, into: int) -> None:
        """A repeat adds its source, and leaves the fact's text and date as they were."""
        known, repeat = self._rows[into], self._rows[new]
        sources = tuple(dict.fromkeys((*known.sources, *repeat.sources)))
        if len(sources) > _MAX_SOURCES:
            sources = (sources[0], *sources[2:])
        self._ledger.change(into, sources=sources, confirmed_at=max(known.confirmed_at, repeat.confirmed_at))
