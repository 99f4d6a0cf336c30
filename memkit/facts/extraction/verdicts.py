"""Runs the heads over a batch of clauses and short answers, embedding only what wording alone cannot dismiss."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...models.embedders import Encoded
from ...models.heads import TASKS, read_wording
from ...models.network import softmax
from ..encoder import Model

_CONSEQUENTIAL = ("fact", "instruction", "forget", "retract", "roleplay", "unplay", "quoting")
_WORTH_EMBEDDING = 0.09
_SURE = 0.6

# A statement inside a request, as in "a case for the X100, which I bought in May". The heads see only the request.
ASIDE = re.compile(r"(?:, which(?: \w+){0,2} (?:I|me|we)|\b(?:since|because) (?:I|we))\b(?!['’]d| (?:need|want))")


class Verdict(NamedTuple):
    odds: Mapping[str, float]  # by label
    encoded: Encoded | None

    def is_(self, *labels: str) -> bool:
        return sum(self.odds[label] for label in labels) > _SURE


def judge(task: str, texts: Sequence[str], model: Model) -> dict[str, Verdict]:
    texts, labels = list(dict.fromkeys(texts)), TASKS[task].labels
    worded = read_wording(task, texts)
    odds = softmax(worded)
    chances = odds[:, [label in _CONSEQUENTIAL for label in labels]].sum(axis=1)
    # The lexicon knows little but English, so it may dismiss nothing in another script.
    hopeful = [
        n for n, text in enumerate(texts) if chances[n] > _WORTH_EMBEDDING or is_foreign(text) or ASIDE.search(text)
    ]
    encoded = dict(zip(hopeful, model.embedder.encode([texts[n] for n in hopeful]), strict=True))
    if encoded:
        odds[hopeful] = model.heads.judge(task, np.array([item.vector for item in encoded.values()]), worded[hopeful])
    rows = enumerate(zip(texts, odds.tolist(), strict=True))
    return {text: Verdict(dict(zip(labels, row, strict=True)), encoded.get(n)) for n, (text, row) in rows}


def is_foreign(text: str) -> bool:
    return not text.isascii() and any(char.isalpha() and not char.isascii() for char in text)
