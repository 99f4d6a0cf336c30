"""Marks in a fact's wording that make it likelier to be what someone asks about."""

import re
from typing import NamedTuple

FIRST_PERSON = re.compile(r"\b(?:i|im|ive|me|my|mine|we|our|us)\b", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\b(?:you|your)\b", re.IGNORECASE)
_TIME = re.compile(r"\b(?:ago|last|recently|since|\w{3,6}day|years?|months?|weeks?|\d{4})\b", re.IGNORECASE)
_NAME_OR_TITLE = re.compile(r'[a-z] [A-Z][a-z]|"')
_QUANTITY = re.compile(r"(?<![\d(-])(?<!\(about )\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice)\b", re.I)
_TENTATIVE = re.compile(
    r"\b(?:thinking (?:of|about)|consider\w*|might|maybe|perhaps|wonder\w*|curious|looking (?:for|to)|hop(?:e|ing)"
    r"|(?:would|i['’]d) (?:like|love)|i['’]ll (?:try|ask|check|look)|if|planning|want\w*|meaning to|interested in)\b",
    re.IGNORECASE,
)


class Traits(NamedTuple):
    own: int  # 1 if it is about the speaker, -1 if about the listener
    timed: bool
    specific: bool  # it names something
    counted: bool
    tentative: bool


def traits(text: str) -> Traits:
    return Traits(
        own=bool(FIRST_PERSON.search(text)) - bool(_SECOND_PERSON.search(text)),
        timed=bool(_TIME.search(text)),
        specific=bool(_NAME_OR_TITLE.search(text)),
        counted=bool(_QUANTITY.search(text)),
        tentative=is_tentative(text),
    )


def is_tentative(text: str) -> bool:
    """Whether it is a question, or opens as a wish or a thought."""
    return text.endswith("?") or bool(_TENTATIVE.search(" ".join(text.split(maxsplit=7)[:7])))
