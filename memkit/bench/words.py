"""How scoring reads text. It is kept apart from memkit's own keywords, so that tuning those cannot move the measure."""

import re
from typing import NamedTuple

import Stemmer

# NLTK's English stop words.
_STOP_WORDS = """
    a about above after again against ain all am an and any are aren as at be because been before being below between
    both but by can couldn d did didn do does doesn doing don down during each few for from further had hadn has hasn
    have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m ma me
    mightn more most mustn my myself needn no nor not now o of off on once only or other our ours ourselves out over
    own re s same shan she should shouldn so some such t than that the their theirs them themselves then there these
    they this those through to too under until up ve very was wasn we were weren what when where which while who whom
    why will with won wouldn y you your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_STEMMER = Stemmer.Stemmer("english")


class Keys(NamedTuple):
    """The words of a message that matter, and how many of them a prompt must show."""

    words: set[str]
    needed: float


def words(text: str) -> set[str]:
    return set(_STEMMER.stemWords([word for word in re.findall(r"\w+", text.lower()) if word not in STOP_WORDS]))


def key_words(message: str, question: str, answer: str = "") -> Keys:
    """Half of the answer's words in a message; failing that, of the question's; failing that, three of its own."""
    said, asked = words(message), words(question)
    keys = said & (words(answer) - asked) or said & asked
    return Keys(keys, len(keys) / 2) if keys else Keys(said, min(3, len(said) / 2))
