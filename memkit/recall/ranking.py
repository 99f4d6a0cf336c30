"""Scores a user's facts against a query: a weighted sum of meaning, keywords, speaker, time and neighbours."""

import math
import re
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..facts.index import Positions, Postings, UserIndex
from ..models.embedders import TOKEN, TOKEN_BITS, Encoded, Floats
from ..text.dates import Period, periods
from ..text.keywords import keywords

SHORTLIST = 96


class Signals(NamedTuple):
    """Evidence of relevance, one value for each fact."""

    meaning: Floats  # similarity of pooled vectors
    keywords: Floats  # BM25, as a share of the most that the query could score
    cues: Floats  # the same, for the questions around the fact
    tokens: Floats  # late interaction: how well each query token is matched by some token of the fact
    speaker: Floats  # the query names who said it
    date: Floats  # the query names when it was said
    before: Floats  # the best match in the two messages before it
    after: Floats  # ... in the two messages after it
    message: Floats  # the best token match in the same message
    session: Floats  # ... in the same session
    lateness: Floats  # news comes early in a conversation
    generic: Floats  # closeness to everything else that the user says
    detail: Floats  # its length, in keywords
    own: Floats  # it is about the speaker
    timed: Floats  # it gives a time, and the query asks for one
    specific: Floats  # it names something
    counted: Floats  # it gives a quantity, and the query asks for one
    undone: Floats  # it is only a wish or a question, and the query asks what happened


# Scores are log-odds: one point is a factor of e. The order is that of `Signals`.
WEIGHTS = np.array(
    [3.7, 0.7, 2.5, 1.6, 2.7, 3.5, 0.8, 0.7, 3.6, 4.9, -0.4, -4.3, 0.8, 0.4, 1.3, 0.4, 1.3, -0.6], np.float32
)

_ASKS_WHEN = re.compile(
    r"\b(?:when|how long|how many (?:day|week|month|year)s|(?:what|which) (?:year|month|date|day))\b", re.I
)
_ASKS_QUANTITY = re.compile(r"\b(?:how (?:many|much|old|long)|total|number)\b", re.I)
_ASKS_WHAT_HAPPENED = re.compile(r"\b(?:did|was|were|have i|has|had|\w{2,20}[^e\W]ed|took|bought|spent|got)\b", re.I)


@dataclass(frozen=True)
class Ranking:
    positions: Positions  # the shortlist, in no order
    signals: Signals

    @property
    def scores(self) -> Floats:
        scores: Floats = np.vecdot(np.stack(self.signals, axis=1), WEIGHTS)
        return scores


def rank(
    index: UserIndex,
    query: str,
    encoded: Encoded,
    meaning: Floats,
    eligible: NDArray[np.bool_],
    prior: Floats | float,
    today: date,
    most: int,
) -> Ranking:
    """`prior` only helps a fact onto the shortlist, which is where token vectors are compared."""
    columns = index.columns
    keys = set(keywords(query))
    names = keys & index.speaker_names.keys()
    speaker = np.zeros(len(meaning), np.float32)
    for code in {code for name in names for code in index.speaker_names[name]}:
        speaker[columns.speakers == code] = 1
    matched, cued = _keyword_shares(index, keys - names)
    dated = _date_match(columns.days, periods(query, today))

    direct = np.where(eligible, np.maximum(meaning, 0) + 0.8 * matched + 0.3 * cued, 0).astype(np.float32)
    before, after, nearby = _neighbours(index, direct)
    own, timed, specific, counted, tentative = columns.traits.T
    rough = (
        direct + 0.3 * speaker + 0.4 * dated + 0.15 * (before + after) + 0.5 * nearby + 0.05 * (own + specific) + prior
    )
    short = np.flatnonzero(eligible)
    if len(short) > (size := max(SHORTLIST, most)):
        short = np.sort(short[np.argpartition(-rough[short], size)[:size]])
    tokens = _late_interaction(index, encoded, short, names) if len(encoded.tokens) else meaning[short]
    messages = index.messages[short]
    signals = Signals(
        meaning=meaning[short],
        keywords=matched[short],
        cues=cued[short],
        tokens=tokens,
        speaker=speaker[short],
        date=dated[short],
        before=before[short],
        after=after[short],
        message=best_by_group(tokens, messages)[messages],
        session=best_by_group(tokens, index.conversations[messages])[index.conversations[messages]],
        lateness=np.log1p(index.lateness[short]),
        generic=np.vecdot(columns.vectors[short], index.centre),
        detail=np.log1p(columns.lengths[short]),
        own=own[short],
        timed=timed[short] * bool(_ASKS_WHEN.search(query)),
        specific=specific[short],
        counted=counted[short] * bool(_ASKS_QUANTITY.search(query)),
        undone=tentative[short] * bool(_ASKS_WHAT_HAPPENED.search(query)),
    )
    return Ranking(short, signals)


def best_by_group(values: Floats, groups: Positions) -> Floats:
    best = np.zeros(groups.max(initial=-1) + 1, np.float32)
    np.maximum.at(best, groups, values)
    return best


def _rarity(holders: int, size: int) -> float:
    # The constant stands for text in general, so that a handful of facts still gives sane weights.
    return math.log(1 + (size + 20 - holders) / (holders + 0.5))


def _keyword_shares(index: UserIndex, keys: set[int]) -> tuple[Floats, Floats]:
    lengths = index.columns.lengths
    matched, cued = np.zeros((2, len(lengths)), np.float32)
    total = 1e-6
    for key in keys:
        holders = index.keywords.holders(key)
        rarity = _rarity(max(1, len(holders)), len(lengths))
        matched[holders] += rarity
        cued[index.cues.holders(key)] += rarity
        total += rarity
    return matched * 1.9 / (1.6 + 0.035 * lengths) / total, cued / total


def _date_match(days: NDArray[np.datetime64], named: list[Period]) -> Floats:
    """People report things a little after they happen, so a match fades over the following days."""
    match = np.zeros(len(days), np.float32)
    for year, month, day in ((p.year, p.month, p.day) for p in named[:4]):
        if not month or month > 12:
            match = np.maximum(match, 0.3 * (days.astype("datetime64[Y]").astype(int) + 1970 == year))
            continue
        years = np.datetime64(str(year), "Y") if year else days.astype("datetime64[Y]")
        first = years + np.timedelta64(month - 1, "M")
        start = first + np.timedelta64((day or 1) - 1, "D")
        end = start if day else first + np.timedelta64(1, "M") - np.timedelta64(1, "D")
        late, early = (days - end).astype(np.float32), (start - days).astype(np.float32)
        match = np.maximum(match, np.exp(-np.maximum(late, 0) / 7 - np.maximum(early, 0) / 2))
    return match.astype(np.float32)


def _neighbours(index: UserIndex, direct: Floats) -> tuple[Floats, Floats, Floats]:
    """The best match just before each fact, just after it, and in its message and session."""
    messages, conversations = index.messages, index.conversations
    best = best_by_group(direct, messages)
    before, after = np.zeros((2, len(best)), np.float32)
    for step in (1, 2):
        together = conversations[step:] == conversations[:-step]
        before[step:] = np.maximum(before[step:], best[:-step] * together)
        after[:-step] = np.maximum(after[:-step], best[step:] * together)
    nearby = best + best_by_group(best, conversations)[conversations]
    return before[messages], after[messages], nearby[messages]


def _late_interaction(index: UserIndex, query: Encoded, short: Positions, ignored: set[int]) -> Floats:
    asked = query.tokens[[key not in ignored for key in query.tokens["key"].tolist()]][:24]
    packed = [index.rows[n].tokens for n in short.tolist()]
    sizes = np.array([len(tokens) // TOKEN.itemsize for tokens in packed], np.intp)
    scores = np.zeros(len(short), np.float32)
    if len(asked) and sizes.any():
        stored = np.ascontiguousarray(np.frombuffer(b"".join(packed), TOKEN)["bits"].T)
        distances = np.bitwise_count(asked["bits"][:, :, None] ^ stored).sum(axis=1, dtype=np.int16)
        nearest = np.minimum.reduceat(distances, (np.cumsum(sizes) - sizes)[sizes > 0], axis=1)
        weights = _piece_weights(index.pieces, asked["key"].tolist(), len(index.rows))
        # The share of differing signs estimates the angle between two vectors.
        scores[sizes > 0] = (weights[:, None] * np.cos(nearest * np.float32(np.pi / TOKEN_BITS))).sum(axis=0)
    return scores


def _piece_weights(pieces: Postings, keys: list[int], size: int) -> Floats:
    weights = np.array([_rarity(max(1, len(pieces.holders(key))), size) for key in keys], np.float32)
    shares: Floats = weights / weights.sum()
    return shares
