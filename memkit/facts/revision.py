"""Judges how a statement relates to an older one: it repeats it, replaces it, or holds beside it."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..models.embedders import Floats
from ..models.heads import TASKS, read_network
from ..models.lexicon import WEIGHTS, lexicon
from ..models.network import Network, softmax
from .claims import Claim
from .extraction.people import SELF, mentions

_SLOTS = TASKS["slot"].labels[1:]
_JOB, _EMPLOYER, _DIET = map(_SLOTS.index, ("job", "employer", "diet"))
_PEOPLE_SLOTS = [_SLOTS.index(slot) for slot in ("partner", "manager")]
# These act on the user's own affairs, so news of them can outdate a fact about the user.
_AGENTS = ("landlord", "doctor", "therapist", "teacher", "client", "manager")


class Relations(NamedTuple):
    """How likely each is."""

    replaces: float
    coexists: float
    repeats: float


class Pair(NamedTuple):
    old: Claim
    new: Claim
    similarity: float
    old_slots: Floats
    new_slots: Floats

    @property
    def same_slot(self) -> float:
        return float(slot_agreement(self.old_slots, self.new_slots))

    @property
    def in_tension(self) -> bool:
        """Whether there is any sign of conflict. Without one, two statements on a topic simply both hold."""
        if not self._shows_conflict():
            return False
        return (self.old.tentative or not self.new.tentative) and not self._about_different_things()

    @property
    def values_differ(self) -> bool:
        return _differ(self.old.numbers, self.new.numbers) or _differ(self.old.times, self.new.times)

    @property
    def recounts(self) -> bool:
        """The same thing, with a new running total. The judge takes long sentences like these for separate events."""
        old, new = self.old, self.new
        same = self.similarity > 0.78 and old.subject == new.subject and not _differ(old.names, new.names)
        return same and _differ(old.numbers, new.numbers) and new.tallies and not new.adds

    @property
    def names_attribute(self) -> bool:
        return bool(self.old.attribute) and set(self.old.attribute) <= set(self.new.words)

    def _shows_conflict(self) -> bool:
        old, new = self.old, self.new
        shared = len(old.keywords & new.keywords)
        if new.announces_change and (shared or self.similarity > 0.3 or self.same_slot > 0.3):
            return True
        denies = old.negated != new.negated and 2 * shared >= min(len(old.keywords), len(new.keywords))
        differs = shared > 0 and (denies or self.values_differ)
        # Dietary rules add up, and a bare place or title need not be the speaker's.
        same_slot = self.same_slot - self.old_slots[_DIET] * self.new_slots[_DIET] > 0.3 and (shared or new.personal)
        if not (differs or same_slot or self.names_attribute):
            return False
        two_events = old.dated and new.dated and not self.names_attribute
        says_more = old.names & new.names and not (differs or _differ(old.names, new.names))
        return not (two_events or says_more)

    def _about_different_things(self) -> bool:
        old, new = self.old, self.new
        if len(old.attribute) > 1 and old.attribute[1:] == new.attribute[1:] and old.attribute != new.attribute:
            return True  # my work number, my home number
        if old.attribute and new.words[:1] == ["my"] and not old.keywords & new.keywords and self.same_slot < 0.3:
            return True  # my meeting, my haircut
        if self.old_slots[_PEOPLE_SLOTS] @ self.new_slots[_PEOPLE_SLOTS] > 0.2:
            return False  # the person is the value
        (old_relation, old_name), (new_relation, new_name) = old.subject, new.subject
        if old_relation == new_relation:
            return bool(old_name and new_name) and old_name != new_name
        if new_relation:
            return new_relation not in _AGENTS and not mentions(old.words, new_relation)
        # "My sister lives in Rome" is not outdated by "I moved", but may be by news of her in other words.
        return (
            self.same_slot > 0.3
            and old_relation not in _AGENTS
            and not mentions(new.words, old_relation)
            and bool(SELF.search(new.text))
        )


def slot_agreement(slots: Floats, other: Floats) -> Floats:
    """How likely statements are to give the same attribute. A new job usually means a new employer, and the reverse."""
    agreement: Floats = np.vecdot(slots, other) + 0.5 * (
        slots[..., _JOB] * other[_EMPLOYER] + slots[..., _EMPLOYER] * other[_JOB]
    )
    return agreement


def judge(pair: Pair) -> Relations:
    worded = lexicon("revision").logits([pair_wording(pair.old, pair.new)])
    return Relations(*softmax(_network().logits(pair_inputs([pair], worded)))[0].tolist())


def pair_wording(old: Claim, new: Claim) -> set[str]:
    return {
        *(f"old {phrase}" for phrase in old.phrases - new.phrases),
        *(f"new {phrase}" for phrase in new.phrases - old.phrases),
        *(f"both {phrase}" for phrase in old.phrases & new.phrases),
    }


def pair_inputs(pairs: Sequence[Pair], worded: Floats) -> Floats:
    return np.concatenate([np.array([_measures(pair) for pair in pairs], np.float32), worded / 2], axis=1)


def _measures(pair: Pair) -> list[float]:
    old, new = pair.old, pair.new
    shared = len(old.keywords & new.keywords)
    same_slot = pair.same_slot
    same_subject = old.subject[0] == new.subject[0]
    return [
        4 * pair.similarity - 1.5,
        3 * same_slot,
        3 * same_slot * same_subject,
        float(pair.old_slots.sum()),
        float(pair.new_slots.sum()),
        min(shared, 3) / 2,
        shared == 0,
        2 * shared / max(1, len(old.keywords)),
        2 * shared / max(1, len(new.keywords)),
        min(len(old.keywords - new.keywords), 8) / 4,
        min(len(new.keywords - old.keywords), 8) / 4,
        old.keywords <= new.keywords,
        2 * new.announces_change,
        old.negated,
        new.negated,
        2 * (old.negated != new.negated and shared > 0),
        2 * pair.values_differ,
        bool(old.numbers & new.numbers),
        _differ(old.names, new.names),
        bool(old.names & new.names),
        2 * pair.names_attribute,
        2 * (pair.names_attribute and (pair.values_differ or _differ(old.names, new.names))),
        2 * (new.announces_change and pair.values_differ and shared > 0),
        4 * new.corrects * pair.similarity,
        4 * new.ends * pair.similarity,
        2 * (new.ends and shared > 0),
        2 * old.tentative,
        2 * new.adds,
        math.log(len(old.words) + 1) - 2,
        math.log(len(new.words) + 1) - 2,
        2 * (not same_subject),
        same_subject and bool(old.subject[0]),
    ]


def _differ(first: set[str], second: set[str]) -> bool:
    return bool(first - second and second - first)


@cache
def _network() -> Network:
    with np.load(WEIGHTS / "lexicons.npz") as arrays:
        return read_network(arrays, "revision")
