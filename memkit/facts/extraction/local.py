"""The extractor that needs no LLM. It keeps the user's own words, clause by clause."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...models.embedders import Encoded, join
from ...models.heads import TASKS, read_wording
from ...models.network import softmax
from ...text.dates import resolve_dates
from ...text.keywords import keywords
from ...text.secrets import redact, redact_reply
from ...text.sentences import sentences, without_code
from ..encoder import Model
from .clauses import Clause, clauses, has_quotation
from .findings import Extraction, Finding, ForgetRequest, Statement, Utterance
from .forgetting import read_request
from .people import name_referent

ROLEPLAY, QUOTING = "roleplay", "quoting"

_LABELS = TASKS["statement"].labels
_INERT = [_LABELS.index(label) for label in ("request", "chatter", "passing", "hypothetical", "world")]
_SCREENED_OUT = 0.95  # wording alone is this sure that a clause does nothing, so it is never embedded
_FACT = 0.4
_CONTINUATION = 0.15
_DIRECTIVE = 0.6
_EDGE_CLAUSES = 150  # a longer message is a pasted document, with the user's own words around it
_MAX_JOINED_CHARS = 260
_MAX_ANSWER_WORDS = 9

_CONTINUES = re.compile(r"(?:he|she|it|they|his|her|its|their|that|this|these|those)\b", re.IGNORECASE)
_INVITES_PASTE = re.compile(r"\b(?:paste|send|share|go ahead|provide|drop it|fire away|the (?:text|sentence))", re.I)
_POINTS_BACK = re.compile(r"(?:it|that|this|those|these)(?:['’]s| is| was| are| were)\b|.*\b(?:above|that)\W*$", re.I)


@dataclass
class _Judged:
    clause: Clause
    odds: dict[str, float]
    encoded: Encoded | None

    def is_(self, label: str) -> bool:
        return self.odds[label] > _DIRECTIVE


def extract(utterances: Sequence[Utterance], frames: Mapping[int, str], model: Model) -> Extraction:
    """`frames` says, by session, whether earlier messages opened a role-play or announced a quotation."""
    split = [_clauses(utterance) for utterance in utterances]
    verdicts = _judge([clause.text for message in split for clause in message], model)
    answers = _short_answers(utterances, split, model)
    result = Extraction(frames=dict(frames))
    for utterance, message, answer in zip(utterances, split, answers, strict=True):
        judged = [_Judged(clause, *verdicts[clause.text]) for clause in message]
        own, result.frames[utterance.session] = _own_words(judged, utterance, result.frames.get(utterance.session, ""))
        result.findings += _findings(own, utterance, answer if own else None)
    topics = {f.topic for f in result.findings if isinstance(f, ForgetRequest) and f.topic}
    encoded = dict(zip(topics, model.embedder.encode(list(topics)), strict=True))
    result.findings = [
        replace(f, encoded=encoded.get(f.topic)) if isinstance(f, ForgetRequest) else f for f in result.findings
    ]
    return result


def _clauses(utterance: Utterance) -> list[Clause]:
    text = without_code(redact_reply(utterance.text, utterance.prompted_by))
    found = clauses(text)
    del found[_EDGE_CLAUSES:-_EDGE_CLAUSES]
    return found


def _judge(texts: list[str], model: Model) -> dict[str, tuple[dict[str, float], Encoded | None]]:
    texts = list(dict.fromkeys(texts))
    worded = read_wording("statement", texts)
    odds = softmax(worded)
    # The lexicon knows little but English, so it may dismiss nothing in another script.
    doubtful = [n for n, inert in enumerate(odds[:, _INERT].sum(axis=1)) if inert < _SCREENED_OUT or _foreign(texts[n])]
    encoded = dict(zip(doubtful, model.embedder.encode([texts[n] for n in doubtful]), strict=True))
    if encoded:
        vectors = np.array([item.vector for item in encoded.values()])
        odds[doubtful] = model.heads.judge("statement", vectors, worded[doubtful])
    rows = zip(texts, odds.tolist(), strict=True)
    return {text: (dict(zip(_LABELS, row, strict=True)), encoded.get(n)) for n, (text, row) in enumerate(rows)}


def _foreign(text: str) -> bool:
    return not text.isascii() and any(char.isalpha() and not char.isascii() for char in text)


def _short_answers(utterances: Sequence[Utterance], split: list[list[Clause]], model: Model) -> list[Statement | None]:
    """A brief reply means something only with the question before it, so the two are kept together."""
    pairs = {}
    for n, (utterance, message) in enumerate(zip(utterances, split, strict=True)):
        reply = message[0].text if message else "?"
        if (
            not reply.endswith(("?", "？", ":"))
            and reply.count(" ") < _MAX_ANSWER_WORDS
            and (asked := _question(utterance))
        ):
            pairs[n] = f"{asked} {reply}"
    answers: list[Statement | None] = [None] * len(utterances)
    worded = read_wording("answer", list(pairs.values()))
    hopeful = {n: row for n, row in zip(pairs, worded, strict=True) if softmax(row)[1] < _SCREENED_OUT}
    for (n, row), encoded in zip(hopeful.items(), model.embedder.encode([pairs[n] for n in hopeful]), strict=True):
        if model.heads.judge("answer", encoded.vector[None], row[None])[0, 0] > 0.5:
            answers[n] = Statement(utterances[n], f"(Asked: {_question(utterances[n])}) {split[n][0].text}", encoded)
    return answers


def _question(utterance: Utterance) -> str:
    if "?" not in utterance.prompted_by and "？" not in utterance.prompted_by:
        return ""
    closing = sentences(redact(utterance.prompted_by)[-400:])[-2:]
    return next((s for s in reversed(closing) if s.endswith(("?", "？")) and len(s) <= 160), "")


def _own_words(judged: list[_Judged], utterance: Utterance, frame: str) -> tuple[list[_Judged], str]:
    """The clauses in which the user speaks as themselves, and the frame that the message leaves open."""
    if frame == QUOTING and _INVITES_PASTE.search(utterance.prompted_by[-300:]):
        return [], ""
    own: list[_Judged] = []
    frame = frame if frame == ROLEPLAY else ""
    for n, item in enumerate(judged):
        clause, rest = item.clause, judged[n + 1 :]
        if frame == ROLEPLAY:
            frame = "" if item.is_("unplay") else frame
        elif item.is_("roleplay"):
            frame = ROLEPLAY
        elif item.odds["quoting"] + item.odds["request"] > _DIRECTIVE and clause.text.endswith(":"):
            return own, ""
        elif item.is_("quoting") and not has_quotation(clause.text):
            if rest:
                return own, ""
            return ([], "") if _POINTS_BACK.match(clause.text) else (own or [], QUOTING)
        elif not clause.lead_in:
            own.append(item)
    return own, frame


def _findings(own: list[_Judged], utterance: Utterance, answer: Statement | None) -> list[Finding]:
    found: list[Finding] = []
    asked = " ".join([_question(utterance), *(item.clause.text for item in own if item.odds["request"] > 0.5)])
    cues = frozenset(keywords(asked)[:24])
    open_statement: Statement | None = None  # the previous clause's, which a pronoun may continue
    for n, item in enumerate(own):
        text, encoded, previous, open_statement = item.clause.text, item.encoded, open_statement, None
        if item.odds["forget"] + item.odds["retract"] > _DIRECTIVE:
            request = read_request(text, utterance)
            if request and (request.topic or not any(isinstance(f, ForgetRequest) for f in found)):
                found.append(request)
        elif n == 0 and answer and not (item.odds["fact"] > _FACT and _SELF_CONTAINED.search(text)):
            found.append(open_statement := answer)
        elif encoded is None:
            continue
        elif item.is_("instruction"):
            found.append(Statement(utterance, text, encoded, standing=True))
        elif previous and _CONTINUES.match(text) and item.odds["fact"] > _CONTINUATION and _joinable(previous, text):
            stop = "" if previous.text.endswith((".", "!", "?")) else "."
            joined = replace(previous, text=f"{previous.text}{stop} {text}", encoded=join(previous.encoded, encoded))
            found[-1] = open_statement = joined
        elif item.odds["fact"] > _FACT:
            earlier = " ".join([utterance.earlier_text, *(other.clause.text for other in own[max(0, n - 5) : n])])
            found.append(open_statement := Statement(utterance, name_referent(text, earlier), encoded))
    return [
        replace(f, text=resolve_dates(f.text, utterance.said_at), cues=cues) if isinstance(f, Statement) else f
        for f in found
    ]


_SELF_CONTAINED = re.compile(r"\b(?:i|im|ive|my|we|our)\b.*\w+ \w+ \w+", re.IGNORECASE)


def _joinable(previous: Statement, text: str) -> bool:
    return len(previous.text) + len(text) <= _MAX_JOINED_CHARS
