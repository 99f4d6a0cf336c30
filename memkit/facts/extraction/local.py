"""The extractor that needs no LLM. It keeps the user's own words, clause by clause."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...models.embedders import join
from ...text.dates import resolve_dates
from ...text.keywords import keywords
from ...text.secrets import redact, redact_reply
from ...text.sentences import QUESTION_MARKS, is_question, sentences, without_code
from ..encoder import Model
from ..traits import FIRST_PERSON
from .clauses import LEANS_BACK, Clause, clauses
from .findings import ASKED, Extraction, Finding, ForgetRequest, Statement, Utterance
from .forgetting import denies_request, read_request
from .frames import own_words
from .keeping import IN_FIRST_PERSON, instructs, states_fact
from .people import name_referent
from .verdicts import Verdict, is_foreign, judge

_ANSWER = 0.4
_CONTINUATION = 0.15
_FORGET = 0.5
# A longer message is mostly a pasted document, with the user's own words around it.
_EDGE_CHARS = 15_000
_EDGE_CLAUSES = 20
_MAX_JOINED_CHARS = 160
_MAX_ANSWER_WORDS = 9
_MAX_CUES = 24

_STANDS_ALONE = re.compile(r"\b(?:i|im|ive|my|we|our)\b\S* \S+ \w", re.IGNORECASE)
_CONTINUES = re.compile(r"(?:he|she|it|they|his|her|its|their|that|this|these|those)\b", re.IGNORECASE)


def extract(utterances: Sequence[Utterance], frames: Mapping[int, str], model: Model) -> Extraction:
    """`frames` says, by session, whether earlier messages opened a role-play or announced a quotation."""
    messages = [_clauses(utterance) for utterance in utterances]
    verdicts = judge("statement", [clause.text for message in messages for clause in message], model)
    questions = [_question(utterance) for utterance in utterances]
    exchanges = [_exchange(question, message) for question, message in zip(questions, messages, strict=True)]
    answers = judge("answer", list(filter(None, exchanges)), model)

    result = Extraction(frames=dict(frames))
    for utterance, message, question, exchange in zip(utterances, messages, questions, exchanges, strict=True):
        frame = result.frames.get(utterance.session, "")
        own, result.frames[utterance.session] = own_words(message, verdicts, utterance, frame)
        answer = None
        if exchange and own[:1] == [message[0].text] and (verdict := answers[exchange]).encoded:
            # A bare "yes" or "thanks" before a real reply is only its opening.
            opening = len(own) > 1 and verdicts[own[0]].is_("chatter") and utterance.among_people
            if verdict.odds["fact"] > _ANSWER and not opening:
                answer = Statement(utterance, f"{ASKED} {question}) {own[0]}", verdict.encoded)
        asked = [question, *(text for text in own if verdicts[text].is_("request"))]
        cues = frozenset(keywords(" ".join(asked))[:_MAX_CUES])
        for finding in _findings(own, verdicts, utterance, answer):
            if isinstance(finding, Statement):
                finding = replace(finding, text=resolve_dates(finding.text, utterance.said_at), cues=cues)
            elif finding.topic:
                finding = replace(finding, encoded=model.embedder.encode([finding.topic])[0])
            result.findings.append(finding)
    return result


def _clauses(utterance: Utterance) -> list[Clause]:
    text = without_code(utterance.text)
    if len(text) > 2 * _EDGE_CHARS:
        # The ending starts at a sentence or a line, so that no secret is parted from the words that mark it.
        ending = text[-_EDGE_CHARS:]
        start = re.search(r"\n|\. |$", ending)
        text = f"{text[:_EDGE_CHARS]}\n{ending[start.end() :] if start else ''}"
    found = clauses(redact_reply(text, utterance.prompted_by))
    middle = slice(_EDGE_CLAUSES, -_EDGE_CLAUSES)
    found[middle] = [
        c for c in found[middle] if FIRST_PERSON.search(c.text) or c.text.endswith(":") or is_foreign(c.text)
    ]
    return found


def _question(utterance: Utterance) -> str:
    """What the user had just been asked, if anything."""
    if not any(mark in utterance.prompted_by[-400:] for mark in QUESTION_MARKS):
        return ""
    closing = sentences(redact(utterance.prompted_by)[-400:])[-2:]
    return next((s for s in reversed(closing) if is_question(s) and len(s) <= 160), "")


def _exchange(question: str, message: list[Clause]) -> str:
    """A brief reply means something only with the question before it, so the two are judged and kept together."""
    if not question or not message or message[0].lead_in:
        return ""
    reply = message[0].text
    brief = len(reply) < 80 and reply.count(" ") < _MAX_ANSWER_WORDS
    return f"{question} {reply}" if brief and not is_question(reply) else ""


def _findings(
    own: list[str], verdicts: Mapping[str, Verdict], utterance: Utterance, answer: Statement | None
) -> list[Finding]:
    found: list[Finding] = []
    personal = any(verdicts[text].odds["fact"] > IN_FIRST_PERSON and FIRST_PERSON.search(text) for text in own)
    conversational = len(own) <= (15 if personal else 3)
    latest: Statement | None = None  # the previous clause's, which a pronoun may continue
    for n, text in enumerate(own):
        verdict, previous, latest = verdicts[text], latest, None
        encoded, chance = verdict.encoded, verdict.odds["fact"]
        if verdict.odds["forget"] + verdict.odds["retract"] > _FORGET and not denies_request(text):
            request = read_request(text, utterance, own[n - 1] if n else "", names_topic=verdict.odds["retract"] < 0.8)
            if request and (request.topic or not any(isinstance(f, ForgetRequest) for f in found)):
                found.append(request)
        elif n == 0 and answer and not (chance > IN_FIRST_PERSON and _STANDS_ALONE.search(text)):
            found.append(latest := answer)
        elif encoded is None:
            continue
        elif instructs(text, verdict, len(own)) and not utterance.among_people:
            found.append(Statement(utterance, text, encoded, standing=True))
        elif previous and chance > _CONTINUATION and _continues(previous, text):
            stop = "" if previous.text.endswith((".", "!", "?")) else "."
            latest = replace(previous, text=f"{previous.text}{stop} {text}", encoded=join(previous.encoded, encoded))
            found[-1] = latest
        elif states_fact(text, verdict, utterance, conversational=conversational):
            earlier = " ".join([utterance.earlier_text, *own[max(0, n - 5) : n]])
            found.append(latest := Statement(utterance, name_referent(text, earlier), encoded))
    return found


def _continues(previous: Statement, text: str) -> bool:
    return (
        bool(_CONTINUES.match(text) or LEANS_BACK.match(text)) and len(previous.text) + len(text) <= _MAX_JOINED_CHARS
    )
