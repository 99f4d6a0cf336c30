"""Made-up users, each of whose facts carries a name that no other user's does."""

from collections.abc import Iterable

from memkit import Fact

_SYLLABLES = ["ba", "do", "fi", "ka", "lu", "me", "no", "ri", "sa", "to"]
_FACTS = [
    "My dog is called {}.",
    "I work as an accountant at {}.",
    "My sister {} is a nurse.",
    "I grew up in a village called {}.",
    "I play the oboe in a band called {}.",
]


def name(number: int) -> str:
    """The user's id, and the mark on their facts."""
    return "Z" + "".join(_SYLLABLES[int(digit)] for digit in str(number)) + "x"


def statement(user: str, kind: int) -> str:
    return _FACTS[kind % len(_FACTS)].format(user)


def foreign(facts: Iterable[Fact], user: str) -> int:
    return sum(user not in fact.text for fact in facts)
