"""Decides whether a message needs memory at all, and then which of the ranked facts are worth sending.

Similarity alone cannot: a large memory has something similar to any message. So the message itself is judged
first, and a close match only tips a doubtful verdict.
"""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..facts.index import UserIndex
from ..facts.revision import slot_agreement
from ..models.embedders import Encoded, Floats
from ..models.heads import Heads, read_wording
from ..text.keywords import keywords
from ..text.sentences import is_question
from .ranking import Ranking, best_by_group

_ABOUT_THE_PAST = 0.4
_RECALL_FLOOR = 0.12
_ADVICE_FLOOR = 0.22
_CONSTRAINT = 0.7
_MAX_CONSTRAINTS = 5
# How far below the best fact's score, in log-odds, another is still sent.
_RECALL_SPREAD = 11.0
_ADVICE_SPREAD = 4.3

_OWN_LIFE = re.compile(r"\b(?:my|our|(?:did|have|had|was|am) (?:i|we))\b", re.IGNORECASE)


class Need(StrEnum):
    NOTHING = "nothing"  # the answer is the same whoever asks
    RECALL = "recall"  # it asks about the user or their people
    ADVICE = "advice"  # the user's circumstances could change the answer


# What the closest fact adds to the log-odds that memory is needed. An impersonal message seldom passes 0.42.
# Advice may well need a fact that is nothing like it, so a poor match counts less against it.
_BEST_MATCH = (0.3, 0.42, 0.6, 0.9)
_EVIDENCE = {Need.RECALL: (-1.4, -0.2, 3, 5.5), Need.ADVICE: (-0.3, 0, 2, 3)}


@dataclass(frozen=True)
class Intent:
    """What the message says of itself, before any fact is looked at."""

    personal: float  # log-odds that it needs memory
    need: Need  # what it needs if so
    substantial: bool  # not just a pleasantry, which is close to every pleasantry that was ever stored
    about_the_past: bool
    bearing: Floats  # for each fact, how much it bears on the message's topics


class Verdict(NamedTuple):
    need: Need
    scores: Floats  # for each shortlisted fact
    relevant: NDArray[np.bool_]


def read_intent(query: str, encoded: Encoded, index: UserIndex, heads: Heads) -> Intent:
    vector, columns = encoded.vector[None], index.columns
    impersonal, recall, named, former, advice = heads.judge("request", vector, read_wording("request", [query]))[0]
    personal = math.log((1 - impersonal + 1e-3) / (impersonal + 1e-3)) + 0.7 * bool(_OWN_LIFE.search(query))
    topics = heads.judge("topic", vector)[0]
    bearing = np.minimum(np.vecdot(columns.topics, topics / max(topics.max(), 0.3)), 1) * (0.4 + 0.6 * columns.strength)
    substantial = is_question(query) or len(keywords(query)) > 2
    if advice > recall + named + former:
        return Intent(personal, Need.ADVICE, substantial, False, bearing)
    asked_for = slot_agreement(columns.slots, heads.judge("slot", vector)[0, 1:])
    return Intent(personal, Need.RECALL, substantial, bool(former > _ABOUT_THE_PAST), np.maximum(bearing, asked_for))


def decide(intent: Intent, ranking: Ranking, index: UserIndex) -> Verdict:
    signals, bearing = ranking.signals, intent.bearing[ranking.positions]
    match = 0.6 * signals.meaning + 0.4 * signals.tokens + 0.2 * signals.keywords
    names_speaker = bool(signals.speaker.any())
    evidence = float(np.interp(match.max(initial=0), _BEST_MATCH, _EVIDENCE[intent.need]))
    if intent.personal + (evidence if intent.substantial else min(evidence, 0)) + 6.5 * names_speaker < 0:
        return Verdict(Need.NOTHING, ranking.scores, np.zeros(len(match), np.bool_))
    if intent.need is Need.RECALL or names_speaker:
        # Odds per character, so that the budget holds as much evidence as it can.
        scores = ranking.scores + bearing - np.log((index.columns.chars[ranking.positions] + 20) / 100)
        plausible = match + 0.4 * bearing + 0.3 * (signals.speaker + signals.date + signals.before) > _RECALL_FLOOR
        return Verdict(Need.RECALL, scores, plausible & (scores > scores.max(initial=0) - _RECALL_SPREAD))
    scores = 4.7 * signals.meaning + 3 * (signals.tokens + bearing) + 4 * signals.message + 6 * signals.session
    scores -= 5 * signals.generic + 0.5 * signals.lateness
    # A shared word is not enough: running marathons has no bearing on running a script.
    plausible = np.maximum(signals.meaning, 0) + bearing + 0.3 * signals.keywords * (bearing > 0.05) > _ADVICE_FLOOR
    messages = index.messages[ranking.positions]  # the rest of a good fact's message is its context
    scores = np.maximum(scores, best_by_group(scores, messages)[messages] - 1)
    relevant = plausible & (scores > scores.max(initial=0) - _ADVICE_SPREAD)
    # An allergy matters to a dinner request however much better some liking matches its words.
    constraints = np.argsort(-bearing)[:_MAX_CONSTRAINTS]
    constraints = constraints[bearing[constraints] > _CONSTRAINT]
    relevant[constraints] = True
    scores[constraints] = np.maximum(scores[constraints], scores.max(initial=0) - 1)
    return Verdict(Need.ADVICE, scores, relevant)
