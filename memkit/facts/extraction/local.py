"""The extractor that needs no LLM. It keeps the user's own words, clause by clause."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...models.embedders import join
from ...text.dates import resolve_dates
from ...text.keywords import keywords, words
from ...text.secrets import redact, redact_reply
from ...text.sentences import sentences, without_code
from ..encoder import Model
from ..traits import FIRST_PERSON
from .clauses import LEANS_BACK, Clause, clauses
from .findings import ASKED, Extraction, Finding, ForgetRequest, Statement, Utterance
from .forgetting import denies_request, read_request
from .frames import own_words
from .people import name_referent
from .verdicts import ASIDE, Verdict, is_foreign, judge

# How likely a clause must be to state a fact.
_IN_FIRST_PERSON = 0.17
_BURIED = 0.12  # a request that mentions something of the user's may be all that ever tells of it
_UNATTRIBUTED = 0.42
_IN_A_REPLY = 0.2
_BARE = 0.9
_ANSWER = 0.4
_CONTINUATION = 0.15
_OVER_PASSING = 1.4  # times its chance of being a passing state
_AMONG_PEOPLE = 0.04  # what people tell each other is seldom a task's material, so most of it is their own news

_FORGET = 0.5
# A longer message is mostly a pasted document, with the user's own words around it.
_EDGE_CHARS = 15_000
_EDGE_CLAUSES = 20
_MAX_JOINED_CHARS = 220
_MAX_ANSWER_WORDS = 9
_MAX_CUES = 24
_QUESTION_MARKS = ("?", "？")

_SPEAKER = re.compile(r"\b(?:i|im|ive|my|mine|we|our)\b", re.IGNORECASE)
_STANDS_ALONE = re.compile(r"\b(?:i|im|ive|my|we|our)\b\S* \S+ \w", re.IGNORECASE)
_OWN_THING = re.compile(r"\b(?:my|our|(?:which|that|since|because|as) (?:i|we))\b", re.IGNORECASE)
_LASTING = re.compile(
    r"\b(?:always|never|ever|(?:every|each) (?:\w+ )?(?:time|answer|reply|response|message|chat|conversation)|all (?:of )?your|your (?:answers|replies|responses)|whenever|future|default"
    r"|going forward|from (?:now|here)|call me|address me|all (?:our|my) (?:chats|conversations))\b",
    re.IGNORECASE,
)
_ABOUT_ONE_ANSWER = re.compile(r"\b(?:it|this|that|them|these|more|less|again|instead|now)\b", re.IGNORECASE)
_OWN_SUBJECT = re.compile(
    r"(?:\w+, )?(?:but |and )?(?:i|im|ive|we|it|they|he|she|that|this|there|people)\b", re.IGNORECASE
)
_ABOUT_ANSWERS = re.compile(
    r"\b(?:you|your|answers?|repl(?:y|ies)|respon\w+|explanations?|called|addressed)\b", re.IGNORECASE
)
_OPENS_A_QUESTION = re.compile(
    r"(?:who|what|when|where|which|why|how|can you|could you|is|are|does|do)\b", re.IGNORECASE
)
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
    if not any(mark in utterance.prompted_by[-400:] for mark in _QUESTION_MARKS):
        return ""
    closing = sentences(redact(utterance.prompted_by)[-400:])[-2:]
    return next((s for s in reversed(closing) if s.endswith(_QUESTION_MARKS) and len(s) <= 160), "")


def _exchange(question: str, message: list[Clause]) -> str:
    """A brief reply means something only with the question before it, so the two are judged and kept together."""
    if not question or not message or message[0].lead_in:
        return ""
    reply = message[0].text
    brief = len(reply) < 80 and reply.count(" ") < _MAX_ANSWER_WORDS
    return f"{question} {reply}" if brief and not reply.endswith(_QUESTION_MARKS) else ""


def _findings(
    own: list[str], verdicts: Mapping[str, Verdict], utterance: Utterance, answer: Statement | None
) -> list[Finding]:
    found: list[Finding] = []
    personal = any(verdicts[text].odds["fact"] > _IN_FIRST_PERSON and FIRST_PERSON.search(text) for text in own)
    conversational = len(own) <= (15 if personal else 3)
    latest: Statement | None = None  # the previous clause's, which a pronoun may continue
    for n, text in enumerate(own):
        verdict, previous, latest = verdicts[text], latest, None
        encoded, chance = verdict.encoded, verdict.odds["fact"]
        if verdict.odds["forget"] + verdict.odds["retract"] > _FORGET and not denies_request(text):
            request = read_request(text, utterance, own[n - 1] if n else "", names_topic=verdict.odds["retract"] < 0.8)
            if request and (request.topic or not any(isinstance(f, ForgetRequest) for f in found)):
                found.append(request)
        elif n == 0 and answer and not (chance > _IN_FIRST_PERSON and _STANDS_ALONE.search(text)):
            found.append(latest := answer)
        elif encoded is None:
            continue
        elif _instructs(text, verdict, len(own)) and not utterance.among_people:
            found.append(Statement(utterance, text, encoded, standing=True))
        elif previous and chance > _CONTINUATION and _continues(previous, text):
            stop = "" if previous.text.endswith((".", "!", "?")) else "."
            latest = replace(previous, text=f"{previous.text}{stop} {text}", encoded=join(previous.encoded, encoded))
            found[-1] = latest
        elif chance > max(
            _OVER_PASSING * verdict.odds["passing"], _threshold(text, verdict, utterance, conversational)
        ):
            earlier = " ".join([utterance.earlier_text, *own[max(0, n - 5) : n]])
            found.append(latest := Statement(utterance, name_referent(text, earlier), encoded))
    return found


def _instructs(text: str, verdict: Verdict, message_clauses: int) -> bool:
    """A pin reaches every later prompt, so the head must be very sure unless the wording says that it lasts."""
    if _OWN_SUBJECT.match(text) and not _ABOUT_ANSWERS.search(text):  # "I'll always check" binds only the speaker
        return False
    if _LASTING.search(text):
        return verdict.odds["instruction"] > (0.45 if message_clauses <= 5 else 0.95)
    # In a long message, an instruction is part of the task that the message sets.
    one_off = message_clauses > 2 or text.endswith(_QUESTION_MARKS) or _ABOUT_ONE_ANSWER.search(text)
    return verdict.odds["instruction"] > 0.9 and not one_off


def _continues(previous: Statement, text: str) -> bool:
    return (
        bool(_CONTINUES.match(text) or LEANS_BACK.match(text)) and len(previous.text) + len(text) <= _MAX_JOINED_CHARS
    )


def _is_bare(text: str, verdict: Verdict) -> bool:
    """A request, or a scrap such as a list's number."""
    asks = text.endswith(_QUESTION_MARKS) or _OPENS_A_QUESTION.match(text) or verdict.is_("request")
    return bool(asks) or sum(word.isalpha() for word in words(text)) < 2


def _threshold(text: str, verdict: Verdict, utterance: Utterance, conversational: bool) -> float:
    if utterance.among_people and len(keywords(text)) > 1 and not verdict.is_("request", "passing", "hypothetical"):
        return _AMONG_PEOPLE
    if ASIDE.search(text) and verdict.is_("request", "fact"):
        return 0
    if not (_SPEAKER.search(text) or is_foreign(text)) and _is_bare(text, verdict):
        return _BARE
    if _OWN_THING.search(text) and verdict.is_("request"):
        return _BURIED
    if FIRST_PERSON.search(text) or is_foreign(text):
        return _IN_FIRST_PERSON
    if not conversational:  # several sentences and no "I": a puzzle, a passage or a specification
        return 0.97
    return _IN_A_REPLY if utterance.prompted_by else _UNATTRIBUTED
