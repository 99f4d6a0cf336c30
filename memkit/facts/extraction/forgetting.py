"""Reads what a request to forget is about. A head proposes such requests; these rules must agree."""

import re

from ...text.keywords import STOP_WORDS, words
from .findings import ForgetRequest, Utterance

_REMOVING = "forget|unlearn|delet|eras|wip|remov|purg|scrub|clear|drop|discard|scra[pt]|strike|expung|disregard"
_VERB = re.compile(
    rf"\b(?:{_REMOVING}|rid\b|pretend"
    r"|take\b.{0,60}\b(?:off|out|back)|off the record|(?:not|\w+n't|dont|stop|no need to|no longer|never)\b.{0,30}"
    r"\b(?:remember|keep|kept|stor|sav|hold|record|retain|know)"
    r"|oubli|efface|supprim|olvid|borr[ae]|vergiss|lösch|dimentic|cancella|esque[cç]|apag|vergeet|zapomnij|unut|lupakan"
    r"|hapus|забуд|удали|انس|भूल)|忘|删|削除|잊|삭제",
    re.IGNORECASE,
)
# "Don't forget", "why did you delete" and "I keep forgetting" use the verb, and ask for no such thing.
_NOT_ASKED = re.compile(
    rf"(?:\b(?:not|dont|never|cant|wont)|n't|\b(?:did|have) you)(?: you| ever| to| dare| go)* (?:{_REMOVING})\w*"
    r"|\b(?:i|we)(?: always| often| sometimes| keep| tend to| might| will|'ll)* forg[eo]t\w*"
    r"|\b(?:n'oublie|no (?:te )?olvid|non dimentic|não (?:se )?esque[cç]|не забуд)\w*"
    r"|\bverg[ie]\w+ (?:\w+ )?ni(?:ch|e)t|(?:别|不要)忘|忘れないで|잊지 ?마",
    re.IGNORECASE,
)
# "Forget it" and "scrap that" change the subject. To take something back, one mentions saying or remembering it.
_ABOUT_MEMORY = re.compile(
    r"\b(?:sa(?:id|y)|t(?:old|ell)|mention|shar|memor|remember|record|stor|sav|keep|heard|last)", re.I
)
_EVERYTHING = re.compile(r"\b(?:everything|all)\b.*\b(?:about me|you know|ever told)\W*$", re.IGNORECASE)
_REQUEST_WORDS = """
    forget unlearn delete erase wipe remove purge scrub clear drop discard scrap scratch strike expunge disregard rid
    pretend stop remember remembering keep keeping kept store stored storing save saved saving hold holding record
    records recorded retain know knowing memory memories note notes file everything info information detail details
    data fact mention mentioned mentioning said say saying told tell telling shared earlier ago last previous message
    bit part stuff thing things regarding concerning related actually rather prefer like want need longer anymore
    never ever kindly pls plz thanks thank get take go ahead back dont didnt u ur completely entirely permanently
    second thought thoughts sorry ok okay wait heard let make sure
"""
_NOT_TOPIC = STOP_WORDS | frozenset(_REQUEST_WORDS.split())


def denies_request(clause: str) -> bool:
    return bool(_NOT_ASKED.search(clause.replace("’", "'")))


def read_request(
    clause: str, utterance: Utterance, preceding: str, *, names_topic: bool = True
) -> ForgetRequest | None:
    """`preceding` is the clause before it in the same message."""
    clause = clause.replace("’", "'")
    if not _VERB.search(clause):
        return None
    topic = " ".join(w for w in words(clause) if w.partition("'")[0] not in _NOT_TOPIC and not w.endswith("n't"))
    if topic and names_topic:
        return ForgetRequest(utterance, topic)
    if _EVERYTHING.search(clause):
        return ForgetRequest(utterance, everything=True)
    # "Don't keep X. Delete it."
    if _VERB.search(preceding.replace("’", "'")) and _ABOUT_MEMORY.search(preceding) and not denies_request(preceding):
        return read_request(preceding, utterance, "")
    return ForgetRequest(utterance) if _ABOUT_MEMORY.search(clause) else None
