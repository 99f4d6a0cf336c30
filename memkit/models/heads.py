"""Small classifiers on an embedder's vectors. `training/` holds their data, and rebuilds the shipped weights."""

import gzip
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .embedders import DEFAULT, MULTILINGUAL, Embedder, Floats
from .lexicon import WEIGHTS, lexicon, wording
from .network import Network, fit, sigmoid, softmax

_TOPICS = """food drink health fitness travel transport home garden pets family relationships work study money shopping
    clothing beauty tech coding screen music books games sport hobbies schedule design"""
_SLOTS = "- home origin job employer manager partner diet vehicle phone_number email name age pay rent device os school"
_STATEMENTS = "fact instruction forget retract roleplay unplay quoting request chatter passing hypothetical world"

PROBE = "Every Tuesday my sister and I cycle to the old harbour for a bowl of soup."


class Task(NamedTuple):
    labels: tuple[str, ...]
    exclusive: bool  # exactly one label applies
    worded: bool  # it also reads a lexicon's verdict


TASKS = {
    # What a sentence of the user's does.
    "statement": Task(tuple(_STATEMENTS.split()), exclusive=True, worded=True),
    # Whether a short reply, read with its question, states a fact.
    "answer": Task(("fact", "chatter"), exclusive=True, worded=True),
    # Whether a message needs memory, and in what way.
    "request": Task(("impersonal", "recall", "named", "former", "advice"), exclusive=True, worded=True),
    # What a request is about, or what advice a fact bears on.
    "topic": Task(tuple(_TOPICS.split()), exclusive=False, worded=False),
    # Whether a fact is a constraint that advice must respect.
    "strength": Task(("strong", "weak"), exclusive=True, worded=False),
    # Which attribute, of those that have one value at a time, a fact gives.
    "slot": Task(tuple(_SLOTS.split()), exclusive=True, worded=False),
}


class Heads:
    """One embedder's heads, and the scale of its cosines."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.probe: Floats = arrays["probe"].astype(np.float32)
        self._centre: Floats = arrays["centre"].astype(np.float32)
        self._slope, self._offset = map(float, arrays["scale"])
        self._networks = {task: read_network(arrays, task) for task in TASKS}

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Heads":
        with np.load(io.BytesIO(packed)) as arrays:
            return cls(arrays)

    def judge(self, task: str, vectors: Floats, worded: Floats | None = None) -> Floats:
        """Each label's probability, for each vector. `worded` is the task's `read_wording` of the same texts."""
        logits = self._networks[task].logits(head_inputs(vectors, self._centre, worded))
        return softmax(logits) if TASKS[task].exclusive else sigmoid(logits)

    def similarity(self, cosines: Floats) -> Floats:
        """Cosines on the default model's scale, where unrelated texts are near 0.1. Thresholds assume it."""
        return cosines * np.float32(self._slope) + np.float32(self._offset)


def read_wording(task: str, texts: Sequence[str]) -> Floats:
    return lexicon(task).logits(map(wording, texts))


def head_inputs(vectors: Floats, centre: Floats, worded: Floats | None) -> Floats:
    centred = vectors - centre
    centred *= 3 / np.maximum(np.sqrt(np.vecdot(centred, centred)), 1e-6)[:, None]
    return centred if worded is None else np.concatenate([centred, worded / 2], axis=1)


def same_model(probe: Floats, other: Floats) -> bool:
    """A model is known by its vector for one sentence, whatever its name, folder, runtime or precision."""
    return probe.shape == other.shape and float(probe @ other) > 0.97


def shipped_heads(probe: Floats) -> Heads | None:
    candidates = (Heads.from_bytes((WEIGHTS / f"{name}.npz").read_bytes()) for name in (DEFAULT, MULTILINGUAL))
    return next((heads for heads in candidates if same_model(heads.probe, probe)), None)


def calibrate(embedder: Embedder) -> bytes:
    """Fit heads for an embedder that has none shipped, on a sample of the training data."""
    return fit_heads(embedder, json.loads(gzip.decompress((WEIGHTS / "sample.json.gz").read_bytes())), steps=400)


def fit_heads(embedder: Embedder, examples: Mapping[str, Any], *, steps: int) -> bytes:
    """`examples` has, for each task, rows of text, label numbers and the lexicon's out-of-fold logits.

    Under "pairs" it has two texts and their cosine under the default model.
    """
    texts = [row[0] for task in TASKS for row in examples[task]] + [t for pair in examples["pairs"] for t in pair[:2]]
    texts = list(dict.fromkeys([PROBE, *texts]))
    vectors = {
        text: encoded.vector
        for start in range(0, len(texts), 512)
        for text, encoded in zip(texts[start:], embedder.encode(texts[start : start + 512]), strict=False)
    }
    cosines = np.array([(vectors[first] @ vectors[second], cosine) for first, second, cosine in examples["pairs"]])
    slope = cosines[:, 1].std() / max(cosines[:, 0].std(), 1e-3)
    centre = np.mean(list(vectors.values()), axis=0)
    arrays = {"probe": vectors[PROBE], "centre": centre, "scale": np.array([slope, cosines.mean(axis=0) @ [-slope, 1]])}
    for name, task in TASKS.items():
        rows = examples[name]
        targets = np.array([[n in row[1] for n in range(len(task.labels))] for row in rows], dtype=np.float32)
        worded = np.array([row[2] for row in rows], dtype=np.float32) if task.worded else None
        inputs = head_inputs(np.array([vectors[row[0]] for row in rows]), centre, worded)
        arrays |= network_arrays(fit(inputs, targets, exclusive=task.exclusive, steps=steps), name)
    packed = io.BytesIO()
    np.savez_compressed(packed, allow_pickle=False, **arrays)
    return packed.getvalue()


def network_arrays(network: Network, task: str) -> dict[str, Any]:
    return {f"{task}.{name}": weights.astype(np.float16) for name, weights in network._asdict().items()}


def read_network(arrays: Mapping[str, Any], task: str) -> Network:
    return Network(*(arrays[f"{task}.{name}"].astype(np.float32) for name in Network._fields))
