"""Linear classifiers on wording. They see the grammar that a pooled vector blurs, and need no embedder."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..text.keywords import STOP_WORDS
from .embedders import Floats

WEIGHTS = Path(__file__).parent / "weights"

_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|\w+(?:'\w+)?|[^\w\s]")
_MAX_TOKENS = 100


def wording(text: str) -> set[str]:
    """Words, pairs of words, and runs of three in which content words are reduced to their shape."""
    written = _TOKEN.findall(text.replace("’", "'").rstrip(".!。"))[:_MAX_TOKENS]
    tokens = ["^", *("0" if token[0].isdigit() else token.lower().replace("'", "") for token in written), "$"]
    shapes = ["^", *map(_shape, tokens[1:-1], written, range(_MAX_TOKENS)), "$"]
    return {
        *tokens,
        *map(" ".join, pairwise(tokens)),
        *map("|".join, pairwise(shapes)),
        *map("|".join, zip(shapes, shapes[1:], shapes[2:], strict=False)),
        f"length {len(written).bit_length()}",
    }


def _shape(token: str, written: str, place: int) -> str:
    if token in STOP_WORDS or not token.isalpha():
        return token
    if place and written[0].isupper():
        return "Name's" if "'" in written else "Name"
    return "-ing" if token.endswith("ing") else "-ed" if token.endswith("ed") else "-"


class Lexicon:
    def __init__(self, features: Sequence[str], weights: Floats) -> None:
        """`weights` has a row for each feature, and the bias last."""
        self._rows = {feature: n for n, feature in enumerate(features)}
        self._weights = weights

    def logits(self, examples: Iterable[set[str]]) -> Floats:
        rows, weights = self._rows, self._weights
        found = ((sorted([rows[f] for f in features if f in rows]), len(features)) for features in examples)
        sums = [weights[known].sum(axis=0) / size**0.25 for known, size in found]
        logits: Floats = np.array(sums, dtype=np.float32).reshape(-1, weights.shape[1]) + weights[-1]
        return logits


@cache
def lexicon(task: str) -> Lexicon:
    arrays: Mapping[str, np.ndarray]
    with np.load(WEIGHTS / "lexicons.npz") as arrays:
        features = arrays[f"{task}.features"].tobytes().decode().split("\n")
        return Lexicon(features, arrays[f"{task}.weights"].astype(np.float32))
