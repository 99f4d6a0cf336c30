"""Who a statement is about."""

import re

_RELATIONS = {
    "mother": "mum mom mam mama mummy mommy",
    "father": "dad papa daddy",
    "grandmother": "grandma granny gran nan nana",
    "grandfather": "grandpa grandad granddad",
    "partner": "wife husband spouse boyfriend girlfriend fiance fiancee fiancé fiancée bf gf hubby",
    "child": "kid baby toddler children",
    "manager": "boss supervisor",
    "colleague": "coworker",
    "neighbour": "neighbor",
    "flatmate": "roommate housemate",
    "friend": "mate buddy",
    "dog": "puppy pup",
    "cat": "kitten",
    "sister": "sis",
    "brother": "bro",
    "aunt": "auntie",
}
_OTHERS = """son daughter parent uncle cousin niece nephew grandson granddaughter twin ex stepson stepdaughter
    stepmother stepfather client landlord teacher doctor therapist"""
_RELATION_OF = {word: relation for relation, others in _RELATIONS.items() for word in (relation, *others.split())}
_RELATION_OF |= {word: word for word in _OTHERS.split()}
_RELATION = "|".join(_RELATION_OF)

_NAME = r"(?-i:[A-Z][a-z]+)"
_PERSON = re.compile(
    rf"\b(?:my|our|a|one) (?:\w+[ -]){{0,2}}?({_RELATION})(?:-in-law)?\b(?:,? {_NAME}\b)?", re.IGNORECASE
)
_SUBJECT = re.compile(
    rf"(?:(?:my|our|the) (?:\w+[ -]){{0,2}}?|^)({_RELATION})s?\b(-in-law)?(?:,? ({_NAME})\b)?", re.IGNORECASE
)
SELF = re.compile(r"\b(?:i|im|ive|we)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:he|she|his|her)\b", re.IGNORECASE)


def subject(text: str) -> tuple[str, str]:
    """The relation and name of the person whom a statement leads with. Empty for the speaker."""
    found, own = _SUBJECT.search(text), SELF.search(text)
    if not found or (own and own.start() < found.start()):
        return "", ""
    return _RELATION_OF.get(found[1].lower(), "") + (found[2] or ""), found[3] or ""


def mentions(words: list[str], relation: str) -> bool:
    return any(_RELATION_OF.get(word.partition("'")[0]) == relation for word in words)


def last_person(text: str) -> str:
    """The last phrase such as "my sister Ana"."""
    found = list(_PERSON.finditer(text[-2_000:]))
    return found[-1][0] if found else ""


def name_referent(text: str, earlier: str) -> str:
    """Follow a "he" or "she" that has no antecedent of its own with the person last mentioned."""
    pronoun = _PRONOUN.search(text)
    if not pronoun or _PERSON.search(text) or pronoun.start() > 15 or not (person := last_person(earlier)):
        return text
    end = pronoun.end() + len(re.findall(r"^['’]\w+|$", text[pronoun.end() :])[0])
    return f"{text[:end]} ({person[0].lower()}{person[1:]}){text[end:]}"
