"""How sure the head must be before a clause is kept or pinned. That depends on the clause's form and setting."""

import re

from ...text.keywords import keywords, words
from ...text.sentences import is_question
from ..traits import FIRST_PERSON
from .findings import Utterance
from .verdicts import ASIDE, Verdict, is_foreign

# How likely a clause must be to state a fact.
IN_FIRST_PERSON = 0.2
_BURIED = 0.12  # a request that mentions something of the user's may be all that ever tells of it
_IN_A_REPLY = 0.2
_UNATTRIBUTED = 0.33
_BARE = 0.9
_IN_A_PASSAGE = 0.97  # several sentences and no "I": a puzzle, an article or a specification
_OVER_PASSING = 1.4  # times its chance of being a passing state
_OVER_HYPOTHETICAL = 0.7

_SPEAKER = re.compile(r"\b(?:i|im|ive|my|mine|we|our)\b", re.I)  # not the "me" of "tell me"
_ASKING_I = re.compile(r"^(?:(?:how|what|where|when) )?(?:can|could|should|shall|may|would|do) (?:i|we)\b", re.I)
_OWN_THING = re.compile(r"\b(?:my|our|(?:which|that|since|because|as) (?:i|we))\b", re.I)
_OPENS_A_QUESTION = re.compile(r"(?:who|what|when|where|which|why|how|can you|could you|is|are|does|do)\b", re.I)
_LASTING = re.compile(
    r"\b(?:always|never|ever|(?:every|each) (?:\w+ )?(?:time|answer|reply|response|message|chat|conversation)"
    r"|all (?:of )?your|your (?:answers|replies|responses)|whenever|future|default"
    r"|going forward|from (?:now|here)|call me|address me|all (?:our|my) (?:chats|conversations))\b",
    re.I,
)
_HAS_SUBJECT = re.compile(r"(?:\w+, )?(?:but |and )?(?:i|im|ive|we|it|they|he|she|that|this|there|people)\b", re.I)
_ABOUT_ANSWERS = re.compile(
    r"\b(?:you|your|answers?|repl(?:y|ies)|respon\w+|explanations?|called|addressed|call me)\b",
    re.I,
)
_ABOUT_ONE_ANSWER = re.compile(r"\b(?:it|this|that|them|these|more|less|again|instead|now)\b", re.I)


def states_fact(text: str, verdict: Verdict, utterance: Utterance, *, conversational: bool) -> bool:
    if utterance.among_people and _is_news(text, verdict):
        return True
    least = _threshold(text, verdict, utterance, conversational)
    unreal = max(_OVER_PASSING * verdict.odds["passing"], _OVER_HYPOTHETICAL * verdict.odds["hypothetical"])
    return verdict.odds["fact"] > max(least, unreal)


def instructs(text: str, verdict: Verdict, message_clauses: int) -> bool:
    """A pin reaches every later prompt, so the head must be very sure unless the wording says that it lasts."""
    if _HAS_SUBJECT.match(text) and not _ABOUT_ANSWERS.search(text):  # "I'll always check" binds only the speaker
        return False
    if _LASTING.search(text):
        return verdict.odds["instruction"] > (0.45 if message_clauses <= 5 else 0.95)
    # In a long message, an instruction is part of the task that the message sets.
    one_off = message_clauses > 2 or is_question(text) or _ABOUT_ONE_ANSWER.search(text)
    return verdict.odds["instruction"] > 0.9 and not one_off


def _is_news(text: str, verdict: Verdict) -> bool:
    """What people tell each other is seldom a task's material. If it has any substance, it is most likely news."""
    substance = len(keywords(text)) + bool(_SPEAKER.search(text))
    idle = verdict.is_("request") or verdict.odds["passing"] + verdict.odds["hypothetical"] > 0.9
    return substance > 2 and not idle and verdict.odds["fact"] > (0.01 if substance > 4 else 0.05)


def _threshold(text: str, verdict: Verdict, utterance: Utterance, conversational: bool) -> float:
    if ASIDE.search(text) and verdict.is_("request", "fact"):
        return 0
    tells = _SPEAKER.search(_ASKING_I.sub("", text)) or is_foreign(text)
    if not tells and _is_bare(text, verdict):
        return _BARE
    if _OWN_THING.search(text) and verdict.is_("request"):
        return _BURIED
    if FIRST_PERSON.search(text) or is_foreign(text):
        return IN_FIRST_PERSON
    if not (conversational or utterance.among_people):
        return _IN_A_PASSAGE
    return _IN_A_REPLY if utterance.prompted_by else _UNATTRIBUTED


def _is_bare(text: str, verdict: Verdict) -> bool:
    """A request, or a scrap such as a list's number."""
    asks = is_question(text) or _OPENS_A_QUESTION.match(text) or verdict.is_("request")
    return bool(asks) or sum(word.isalpha() for word in words(text)) < 2
