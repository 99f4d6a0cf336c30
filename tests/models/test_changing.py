import zlib

import numpy as np
import pytest

from memkit import EmbedderError, EmbedderMismatch
from memkit.facts import encoder
from memkit.models.embedders import load_embedder

FACTS = {"ana": "I am allergic to peanuts.", "ben": "I play the oboe.", "cai": "I live in Porto."}


def hashed_words(size):
    """A real, if crude, model with vectors of this size."""

    def embed(texts):
        vectors = np.zeros((len(texts), size))
        for vector, text in zip(vectors, texts, strict=True):
            np.add.at(vector, [zlib.crc32(word.strip(".?").encode()) % size for word in text.lower().split()], 1)
        return vectors

    return embed


@pytest.fixture
def filled(open_memory):
    memory = open_memory()
    for user_id, text in FACTS.items():
        memory.remember(text, user_id=user_id)
    return memory


@pytest.mark.parametrize("size", [384, 512])
def test_another_model_is_refused_whatever_its_size(open_memory, filled, size):
    other = open_memory(embedder=hashed_words(size))
    for use in (lambda: other.search("peanuts", user_id="ana"), lambda: other.remember("I swim.", user_id="ana")):
        with pytest.raises(EmbedderMismatch, match="reindex"):
            use()
    assert [fact.text for fact in filled.search("allergy", user_id="ana")] == [FACTS["ana"]]


def test_an_interrupted_reindex_resumes_and_loses_nothing(open_memory, filled):
    def interrupt(work):
        yield work[0]
        raise KeyboardInterrupt

    before = [filled.facts(user_id=user_id) for user_id in FACTS]
    with open_memory(embedder=hashed_words(64)) as first, pytest.raises(KeyboardInterrupt):
        first.reindex(progress=interrupt)
    with pytest.raises(EmbedderMismatch):
        filled.remember("I swim.", user_id="ana")

    memory = open_memory(embedder=hashed_words(64))
    assert (memory.reindex(), memory.reindex()) == (2, 0)
    assert [memory.facts(user_id=user_id) for user_id in FACTS] == before
    memory.remember("I swim on Sundays.", user_id="ben")
    assert memory.search("Who can play the oboe?", user_id="ben")[0].text == FACTS["ben"]
    with pytest.raises(EmbedderError, match="pass it as embedder="):
        open_memory().warm_up()
    assert open_memory(embedder="default").reindex() == 3


def test_an_unknown_model_is_calibrated_once_and_then_extracts_and_gates(open_memory, monkeypatch):
    default, calibrations = load_embedder("default"), []
    calibrate = encoder.calibrate
    monkeypatch.setattr(encoder, "calibrate", lambda model: calibrations.append(model) or calibrate(model))

    def embed(texts):
        # The offset squeezes all cosines towards 1, as in many real models.
        return [encoded.vector[::-1] + 0.08 for encoded in default.encode(texts)]

    for _ in range(2):
        with open_memory(embedder=embed) as memory:
            memory.append([*FACTS.values(), "Thanks!"], user_id="ana", session_id="s1")
            assert [fact.text for fact in memory.facts(user_id="ana")] == list(FACTS.values())
            asked = ("What am I allergic to?", "What is the capital of Peru?")
            related, unrelated = (memory.build_prompt(text, user_id="ana", session_id="s2").facts for text in asked)
            assert (related[0].text, unrelated) == (FACTS["ana"], [])
    assert len(calibrations) == 1
