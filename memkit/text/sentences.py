"""Splits prose into sentences, leaving out code and logs."""

import re
import textwrap

MAX_SENTENCE_CHARS = 600
QUESTION_MARKS = ("?", "？")

_FENCED_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_LOG_LINE = re.compile(
    r"^\W{0,3}(?:[\d/-]{8,10}[T ])?\d\d:\d\d:\d\d.*|^\W{0,3}(?:DEBUG|INFO|WARN|WARNING|ERROR)\b.*", re.M
)
_ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Mt Jr Sr vs e.g i.e approx Ave Rd Jan Feb Aug Sept Oct Nov Dec"
_NOT_AN_ABBREVIATION = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS.split())
_BOUNDARY = re.compile(
    rf"(?<=[.!?…؟।]){_NOT_AN_ABBREVIATION}(?<![ .][A-Z]\.)(?<!\b[ap]\.m\.(?= [a-z]))\s+"
    r"|(?<=[.!?][\"”)])\s+(?=[A-Z])"
    r"|(?<=[。！？])"
    r"|(?<=[a-z]{2}[.!?])(?=I[ '’])"
)


def is_question(text: str) -> bool:
    return text.endswith(QUESTION_MARKS)


def without_code(text: str) -> str:
    return _LOG_LINE.sub("", _FENCED_CODE.sub("\n", text))


def sentences(text: str) -> list[str]:
    """Each line's sentences, with spaces normalized. An overlong one is cut between words."""
    found = []
    for line in text.splitlines():
        for sentence in _BOUNDARY.split(" ".join(line.split())):
            if len(sentence) > MAX_SENTENCE_CHARS:
                found += _cut(sentence)
            elif sentence:
                found.append(sentence)
    return found


def _cut(sentence: str) -> list[str]:
    # textwrap is quadratic in the length of one word, so it only sees bounded slices.
    step = MAX_SENTENCE_CHARS * 20
    slices = (sentence[n : n + step] for n in range(0, len(sentence), step))
    return [piece for part in slices for piece in textwrap.wrap(part, MAX_SENTENCE_CHARS, break_on_hyphens=False)]
