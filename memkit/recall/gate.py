"""Decides whether a message needs memory at all, and then which of the ranked facts are worth sending."""

import re
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ..facts.index import UserIndex
from ..models.embedders import Encoded, Floats
from ..models.heads import Heads, read_wording
from ..text.keywords import keywords
from .ranking import Ranking

_ABOUT_THE_PAST = 0.4
_RECALL_FLOOR = 0.2
_RECALL_SPREAD = 7.0
_ADVICE_FLOOR = 0.25
_ADVICE_SPREAD = 0.27
_NAME = re.compile(r"\b[A-Z][a-z]+")


class Need(StrEnum):
    NOTHING = "nothing"  # the answer is the same whoever asks
    RECALL = "recall"  # it asks about the user or their people
    ADVICE = "advice"  # the user's circumstances could change the answer


@dataclass(frozen=True)
class Intent:
    need: Need
    about_the_past: bool
    bearing: Floats  # for each fact, how much it constrains advice on the request's topics
    personal: float = 0.0


def read_intent(query: str, encoded: Encoded, index: UserIndex, heads: Heads) -> Intent:
    vector = encoded.vector[None]
    impersonal, recall, named, former, advice = heads.judge("request", vector, read_wording("request", [query]))[0]
    topics = heads.judge("topic", vector)[0]
    shared = np.minimum(np.vecdot(index.columns.topics, topics / max(topics.max(), 0.3)), 1)
    bearing = shared * (0.4 + 0.6 * index.columns.strength)
    if index.speaker_names.keys() & set(keywords(query)) and impersonal < 0.995:
        need = Need.RECALL
    elif impersonal > 0.5:
        need = Need.NOTHING
    else:
        need = Need.ADVICE if advice > recall + named + former else Need.RECALL
    return Intent(need, bool(former > _ABOUT_THE_PAST), bearing, 1 - impersonal)


def weigh(intent: Intent, ranking: Ranking, index: UserIndex) -> tuple[Floats, NDArray[np.bool_]]:
    """Each shortlisted fact's worth for this kind of request, and whether it is relevant enough to send."""
    signals, bearing = ranking.signals, intent.bearing[ranking.positions]
    match = 0.6 * signals.meaning + 0.4 * signals.tokens + 0.2 * signals.keywords
    if intent.need is Need.RECALL:
        # Odds per character, so that the budget holds as much evidence as it can.
        scores = ranking.scores - np.log((index.columns.chars[ranking.positions] + 20) / 100)
        answerable = (match + 0.3 * (bearing + signals.speaker + signals.date)).max(initial=0) > _RECALL_FLOOR
        return scores, answerable & (scores > scores.max(initial=0) - _RECALL_SPREAD)
    scores = match + 0.4 * bearing
    if intent.need is Need.NOTHING:
        return scores, np.zeros(len(scores), np.bool_)
    return scores, scores > max(_ADVICE_FLOOR, scores.max(initial=0) - _ADVICE_SPREAD)
