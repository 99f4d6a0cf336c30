"""Rebuilds everything in memkit/models/weights from training/data. See training/README.md."""

import argparse
import gzip
import json
import random
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from memkit.facts.claims import Claim
from memkit.facts.revision import Pair, Relations, pair_inputs, pair_wording
from memkit.models.embedders import DEFAULT, MULTILINGUAL, Embedder, load_embedder
from memkit.models.heads import TASKS, Heads, fit_heads, network_arrays
from memkit.models.lexicon import WEIGHTS, Lexicon, wording
from memkit.models.network import fit

DATA = Path(__file__).parent / "data"
RELATIONS = Relations._fields
_TO_THE_ASSISTANT = re.compile(r"\b(?:you|your|please|answers?|repl\w+|call me)\b", re.IGNORECASE)
SAMPLE_SIZES = {"statement": 1_000, "answer": 120, "request": 600, "topic": 500, "strength": 150, "slot": 400}


class Example(NamedTuple):
    text: str
    labels: list[str]


def read(pattern: str) -> list[list[str]]:
    lines = (line for path in sorted(DATA.glob(pattern)) for line in path.read_text(encoding="utf-8").splitlines())
    return [line.split("\t") for line in lines]


def group(text: str) -> int:
    """Equal for a text and its casual spelling, so that the two never fall on both sides of a split."""
    return zlib.crc32(casual(text).encode())


def casual(text: str) -> str:
    return text.lower().rstrip("?.!").replace("'", "").replace(",", "")


def held_out(text: str) -> bool:
    return group(text) % 7 == 0


def load_examples() -> dict[str, list[Example]]:
    requests, bearings, revisions = read("requests*.tsv"), read("bearings*.tsv"), read("revisions*.tsv")
    statements = [Example(text, [label]) for label, text in read("statements*.tsv")]
    # The other files label statements too, by implication.
    statements += [Example(row[2], ["fact"]) for row in bearings]
    statements += [Example(row[4], ["fact"]) for row in revisions[::2] if not _TO_THE_ASSISTANT.search(row[4])]
    one_sentence = [row for row in requests if ". " not in row[2] and row[0] in ("impersonal", "named")]
    statements += [Example(text, ["request"]) for _, _, text in one_sentence if text.endswith("?") or len(text) > 32]
    examples = {
        "statement": statements,
        "answer": [Example(f"{question} {reply}", [label]) for label, question, reply in read("answers*.tsv")],
        "request": [Example(text, [label]) for label, _, text in requests],
        "topic": [Example(text, topics.split(",")) for _, topics, text in requests + bearings if topics != "-"],
        "strength": [Example(text, [weight]) for weight, _, text in bearings],
        "slot": [Example(row[3 + side], [row[1 + side]]) for row in revisions for side in (0, 1)],
    }
    for task in ("statement", "request"):  # people often type without capitals or punctuation
        examples[task] += [Example(casual(text), labels) for text, labels in examples[task][::3] if casual(text)]
    return {task: list({example.text: example for example in found}.values()) for task, found in examples.items()}


def load_revisions() -> list[tuple[str, str, str]]:
    rows = read("revisions*.tsv")
    pairs = [(label, old, new) for label, _, _, old, new in rows]
    chance = random.Random(0)
    for _, _, new_slot, _, new in rows[::4]:
        if (other := chance.choice(rows))[1] != new_slot:
            pairs.append(("coexists", other[3], new))
    return pairs


def chance_meetings(embedder: Embedder, heads: Heads) -> list[tuple[str, str, str]]:
    """Most statements that meet in a real memory only share a topic. Nearest neighbours in the data stand for them."""
    texts = [text for label, text in read("statements_[afh]*.tsv") if label == "fact"]
    texts += [row[2] for row in read("bearings*.tsv")]
    vectors = np.array([encoded.vector for encoded in embedder.encode(texts)])
    slots = heads.judge("slot", vectors)[:, 1:]
    closeness = vectors @ vectors.T
    closeness[(closeness > 0.8) | (slots @ slots.T > 0.5)] = 0  # these may really conflict
    # A word of change is what brings a pair before the judge, and it is usually about something else.
    neighbours = (
        row[: 4 if Claim(text).announces_change else 1] for text, row in zip(texts, np.argsort(-closeness), strict=True)
    )
    return [("coexists", texts[old], texts[new]) for new, row in enumerate(neighbours) for old in row]


def fit_lexicon(
    features: Sequence[set[str]], labels: Sequence[int], groups: Sequence[int]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The vocabulary, its weights, and each example's logits from a fit that did not see it."""
    counts = Counter(feature for found in features for feature in found)
    vectorizer = DictVectorizer()
    rows = vectorizer.fit_transform({f: len(found) ** -0.25 for f in found if counts[f] > 1} for found in features)
    model = LogisticRegression(C=4, max_iter=300)
    unseen = cross_val_predict(model, rows, labels, groups=groups, cv=GroupKFold(5), method="decision_function")
    model.fit(rows, labels)
    weights = np.vstack([model.coef_.T, model.intercept_])
    if weights.shape[1] == 1:  # two labels come as one column
        weights, unseen = np.hstack([-weights, weights]) / 2, np.column_stack([-unseen, unseen]) / 2
    return vectorizer.feature_names_, weights.astype(np.float16), unseen.astype(np.float32)


def thinned(training: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """A quarter of the English examples and all of the others, so that those carry weight."""
    foreign = {group(row[-1]) for row in read("*_languages.tsv")}
    return training | {
        task: [row for n, row in enumerate(training[task]) if n % 4 == 0 or group(row[0]) in foreign]
        for task in ("statement", "request", "topic", "slot")
    }


def to_pairs(rows: Sequence[tuple[str, str, str]], embedder: Embedder, heads: Heads) -> list[Pair]:
    old, new = (np.array([e.vector for e in embedder.encode([row[side] for row in rows])]) for side in (1, 2))
    measures = zip(np.vecdot(old, new), heads.judge("slot", old)[:, 1:], heads.judge("slot", new)[:, 1:], strict=True)
    return [Pair(Claim(row[1]), Claim(row[2]), *measured) for row, measured in zip(rows, measures, strict=True)]


def report(name: str, odds: np.ndarray, expected: Sequence[Sequence[int]]) -> None:
    right = np.mean([guess in labels for guess, labels in zip(odds.argmax(axis=1), expected, strict=True)])
    print(f"{name:28} {right:.3f} of {len(expected)}", flush=True)


def rebuild(embedders: Sequence[str], *, check: bool) -> None:
    """With `check`, a seventh of the data is held out and scored, and nothing is written."""
    lexicons: dict[str, Lexicon] = {}
    arrays: dict[str, Any] = {}

    def add_lexicon(task: str, features: list[set[str]], labels: list[int], texts: list[str]) -> np.ndarray:
        vocabulary, weights, unseen = fit_lexicon(features, labels, list(map(group, texts)))
        lexicons[task] = Lexicon(vocabulary, weights.astype(np.float32))
        arrays[f"{task}.features"] = np.frombuffer("\n".join(vocabulary).encode(), np.uint8)
        arrays[f"{task}.weights"] = weights
        return unseen

    training: dict[str, list[Any]] = {}
    testing: dict[str, list[Any]] = {}
    for task, examples in load_examples().items():
        rows = [[text, [TASKS[task].labels.index(label) for label in labels]] for text, labels in examples]
        testing[task] = [row for row in rows if check and held_out(row[0])]
        training[task] = rows = [row for row in rows if not (check and held_out(row[0]))]
        if TASKS[task].worded:
            texts = [row[0] for row in rows]
            unseen = add_lexicon(task, list(map(wording, texts)), [row[1][0] for row in rows], texts)
            for row, logits in zip(rows, unseen.astype(float).round(1).tolist(), strict=True):
                row.append(logits)

    default = load_embedder(DEFAULT)
    revisions = load_revisions()
    # Half of these pairs are related and half are not, which spans the scale of cosines.
    spanning = [row[1:] for row in revisions[:1_500:20] + revisions[-75:]]
    training["pairs"] = [
        [*pair, round(float(np.vecdot(*(e.vector for e in default.encode(pair)))), 3)] for pair in spanning
    ]

    fitted = {}
    for name in embedders:
        embedder = load_embedder(name)
        fitted[name] = fit_heads(embedder, training if name == DEFAULT else thinned(training), steps=1_500)
        for task, rows in testing.items() if check else ():
            texts = [row[0] for row in rows]
            worded = lexicons[task].logits(map(wording, texts)) if TASKS[task].worded else None
            odds = Heads.from_bytes(fitted[name]).judge(
                task, np.array([e.vector for e in embedder.encode(texts)]), worded
            )
            report(f"{name} {task}", odds, [row[1] for row in rows])

    heads = Heads.from_bytes(fitted[DEFAULT])
    revisions += chance_meetings(default, heads)
    kept = [row for row in revisions if not (check and held_out(row[2]))]
    pairs, labels = to_pairs(kept, default, heads), [RELATIONS.index(row[0]) for row in kept]
    unseen = add_lexicon("revision", [pair_wording(p.old, p.new) for p in pairs], labels, [row[2] for row in kept])
    targets = np.eye(len(RELATIONS), dtype=np.float32)[labels]
    network = fit(pair_inputs(pairs, unseen), targets, exclusive=True, width=32, dropout=0.1)

    if check:
        unseen_rows = [(row[0], *row[3:]) for row in read("revisions*.tsv") if held_out(row[4])]
        pairs = to_pairs(unseen_rows, default, heads)
        worded = lexicons["revision"].logits(pair_wording(pair.old, pair.new) for pair in pairs)
        report("revision", network.logits(pair_inputs(pairs, worded)), [[RELATIONS.index(r[0])] for r in unseen_rows])
        return
    np.savez_compressed(WEIGHTS / "lexicons.npz", allow_pickle=False, **arrays, **network_arrays(network, "revision"))
    for name, packed in fitted.items():
        (WEIGHTS / f"{name}.npz").write_bytes(packed)
    sample = {task: random.Random(0).sample(training[task], size) for task, size in SAMPLE_SIZES.items()}
    packed = gzip.compress(json.dumps(sample | {"pairs": training["pairs"]}).encode(), mtime=0)
    (WEIGHTS / "sample.json.gz").write_bytes(packed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="score the held-out split instead of writing weights")
    parser.add_argument("--default-only", action="store_true", help="leave the multilingual heads as they are")
    arguments = parser.parse_args()
    rebuild([DEFAULT] if arguments.default_only else [DEFAULT, MULTILINGUAL], check=arguments.check)
