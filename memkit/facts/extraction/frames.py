"""Tells the user's own voice from role-play and from text that they quote or paste."""

import re
from collections.abc import Mapping, Sequence

from .clauses import HIDDEN_QUOTATION, Clause
from .findings import Utterance
from .verdicts import Verdict

# The frames that a message can leave open for the next one.
ROLEPLAY, QUOTING = "roleplay", "quoting"

_INVITES_PASTE = re.compile(
    r"\b(?:paste|(?:send|share|drop) (?:it|them)|go ahead|fire away|(?:the|your) (?:text|sentence|draft))", re.I
)
_NAMES_TEXT = re.compile(
    r"\b(?:lines?|sentences?|words|text|phrase|following|starts|begins|opens|goes|says|reads)( with)?:$"
)
_TO_REMEMBER = re.compile(r"(?:\S+ ){0,2}(?:remember|note|save|for the record|about me)\b(?: \S+){0,2}$", re.I)
_POINTS_BACK = re.compile(r"(?:it|that|those)(?:['’]s| is| was| are| were)\b|.*\b(?:above|that)\W*$", re.I)


def own_words(
    message: Sequence[Clause], verdicts: Mapping[str, Verdict], utterance: Utterance, frame: str
) -> tuple[list[str], str]:
    """The clauses in which the user speaks as themselves, and the frame that the message leaves open."""
    if frame == QUOTING and _INVITES_PASTE.search(utterance.prompted_by[-300:]):
        return [], ""
    own: list[str] = []
    frame = frame if frame == ROLEPLAY else ""
    pasted_from = len(message) and message[-1].line + 1
    for clause, following in zip(message, [*message[1:], None], strict=False):
        verdict = verdicts[clause.text]
        ends_line = following is not None and following.line > clause.line
        if clause.line >= pasted_from:
            break
        if frame == ROLEPLAY:
            frame = "" if verdict.is_("unplay") else frame
        elif verdict.odds["roleplay"] > (0.95 if utterance.among_people else 0.7):
            frame = ROLEPLAY
        elif clause.text.endswith(":") and _introduces_material(clause.text, verdict, ends_line):
            break
        elif verdict.is_("quoting") and HIDDEN_QUOTATION not in clause.text and not utterance.among_people:
            if _POINTS_BACK.match(clause.text):
                own.clear()
            pasted_from = clause.line + 1
            frame = QUOTING if message[-1].line == clause.line else ""
        elif not clause.lead_in:
            own.append(clause.text)
            if following is None and verdict.odds["quoting"] > 0.05:  # the assistant's reply has to confirm it
                frame = QUOTING
    return own, frame


def _introduces_material(lead_in: str, verdict: Verdict, ends_line: bool) -> bool:
    if _TO_REMEMBER.match(lead_in.rstrip(":")) and verdict.odds["quoting"] < 0.8:
        return False
    return verdict.odds["quoting"] > 0.45 or (
        verdict.is_("request") and (ends_line or bool(_NAMES_TEXT.search(lead_in)))
    )
