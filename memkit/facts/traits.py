"""Marks in a fact's wording that make it likelier to be what someone asks about."""

import re

FIRST_PERSON = re.compile(r"\b(?:i|im|ive|me|my|mine|we|our|us)\b", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\b(?:you|your)\b", re.IGNORECASE)
_TIME = re.compile(r"\b(?:ago|last|recently|since|\w{3,6}day|years?|months?|weeks?|\d{4})\b", re.IGNORECASE)
_NAME_OR_TITLE = re.compile(r'[a-z] [A-Z][a-z]|"')


def traits(text: str) -> tuple[int, bool, bool]:
    """Whether it is about the speaker (1) or the listener (-1), whether it gives a time, and whether it names a thing."""
    own = bool(FIRST_PERSON.search(text)) - bool(_SECOND_PERSON.search(text))
    return own, bool(_TIME.search(text)), bool(_NAME_OR_TITLE.search(text))
