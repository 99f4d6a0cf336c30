"""Decides whether a message needs memory at all, and then which of the ranked facts are worth sending."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ..facts.index import UserIndex
from ..models.embedders import Encoded, Floats
from ..models.heads import Heads, read_wording
from ..text.keywords import keywords
from .ranking import Ranking

_PERSONAL = 0.5
_ADVICE_FACTS = 4


class Need(StrEnum):
    NOTHING = "nothing"  # the answer is the same whoever asks
    RECALL = "recall"  # it asks about the user or their people
    ADVICE = "advice"  # the user's circumstances could change the answer


@dataclass(frozen=True)
class Intent:
    need: Need
    about_the_past: bool
    bearing: Floats  # for each fact, how much it constrains advice on the request's topics


def read_intent(query: str, encoded: Encoded, index: UserIndex, heads: Heads) -> Intent:
    vector = encoded.vector[None]
    impersonal, recall, named, former, advice = heads.judge("request", vector, read_wording("request", [query]))[0]
    topics = heads.judge("topic", vector)[0]
    shared = np.minimum(np.vecdot(index.columns.topics, topics / max(topics.max(), 0.3)), 1)
    bearing = shared * (0.4 + 0.6 * index.columns.strength)
    if index.speaker_names.keys() & set(keywords(query)) and impersonal < 0.995:
        need = Need.RECALL
    elif impersonal > _PERSONAL:
        need = Need.NOTHING
    else:
        need = Need.ADVICE if advice > recall + named + former else Need.RECALL
    return Intent(need, bool(former > 0.4), bearing)


def weigh(intent: Intent, ranking: Ranking) -> tuple[Floats, NDArray[np.bool_]]:
    """Each shortlisted fact's score for this kind of request, and whether it is relevant enough to send."""
    signals, scores, bearing = ranking.signals, ranking.scores, intent.bearing[ranking.positions]
    match = 0.6 * signals.meaning + 0.4 * signals.tokens + 0.2 * signals.keywords
    if intent.need is Need.RECALL:
        relevant = (scores > 0.45 * scores.max(initial=0)) & (
            (match + 0.3 * bearing + 0.3 * signals.speaker + 0.3 * signals.date) > 0.17
        )
        return scores, relevant
    scores = match + 0.4 * bearing
    if intent.need is Need.NOTHING:
        return scores, np.zeros(len(scores), np.bool_)
    relevant = (scores > 0.28) & (scores > 0.6 * scores.max(initial=0))
    return scores, relevant
