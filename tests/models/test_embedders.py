import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from memkit import EmbedderError, MissingExtra
from memkit.models.embedders import MAX_TOKENS, load_embedder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["I adopted a puppy.", "We have a young dog at home now.", "Interest rates rose again."]


@pytest.fixture(scope="module", params=["default", MINILM, "function"])
def choice(request):
    if request.param != "function":
        return request.param
    model = load_embedder("default")
    return lambda texts: [(7 * encoded.vector).tolist() for encoded in model.encode(texts)]


@pytest.fixture(scope="module")
def embedder(choice):
    return load_embedder(choice)


def vectors(embedder, texts):
    return np.array([encoded.vector for encoded in embedder.encode(texts)])


def test_like_texts_are_closer(embedder):
    puppy, dog, rates = vectors(embedder, TEXTS)
    assert puppy @ dog > puppy @ rates + 0.2


def test_any_text_gives_a_unit_vector_and_bounded_tokens(embedder):
    encodings = embedder.encode(["", " ", "\0 \ud800", "你好 🎉", "harbour " * 5_000])
    assert [float(np.linalg.norm(encoded.vector)) for encoded in encodings] == pytest.approx([1] * 5, abs=1e-4)
    assert all(len(encoded.tokens) <= MAX_TOKENS for encoded in encodings)
    assert embedder.encode([]) == []


def test_a_vector_depends_on_neither_its_batch_nor_its_thread(embedder):
    with ThreadPoolExecutor(3) as pool:
        alone = np.concatenate(list(pool.map(lambda text: vectors(embedder, [text]), TEXTS * 3)))
    assert np.vecdot(alone, vectors(embedder, TEXTS * 3)).min() > 0.98


def test_all_three_are_the_same_model_to_a_store(open_memory, choice):
    open_memory().remember("I am allergic to peanuts.", user_id="ana")
    memory = open_memory(embedder=choice)
    memory.append("I play the oboe.", user_id="ana", session_id="s1")
    for question, fact in (("What am I allergic to?", "peanuts"), ("Which instrument do I play?", "oboe")):
        assert fact in memory.build_prompt(question, user_id="ana", session_id="s2").facts[0].text
    assert memory.build_prompt("What is the capital of Peru?", user_id="ana", session_id="s2").facts == []


def test_a_cached_model_needs_no_network(embedder, choice, monkeypatch):
    attempts = []

    def refuse(*arguments):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    assert np.allclose(vectors(load_embedder(choice), TEXTS), vectors(embedder, TEXTS), atol=1e-4)
    assert attempts == []


def test_without_the_default_model_sessions_work_and_the_error_says_what_to_do(tmp_path):
    script = """
from memkit import MemoryManager
memory = MemoryManager()
memory.record(memory.build_prompt("hi", user_id="ana", session_id="s1"), "Hello.", learn=False)
print(len(memory.history(user_id="ana", session_id="s1")))
memory.warm_up()
"""
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert done.stdout == "2\n"
    assert "EmbedderError: cannot load the embedding model" in done.stderr
    assert "HF_HOME" in done.stderr


@pytest.mark.parametrize("name", ["nobody/no-such-model", "./no/such/folder"])
def test_a_model_that_cannot_be_had_is_named(monkeypatch, name):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(EmbedderError, match=f"cannot load the embedding model {name}"):
        load_embedder(name)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(MissingExtra, match=r"\.\[sentence-transformers\]"):
        load_embedder(MINILM)


@pytest.mark.parametrize(
    "function",
    [
        lambda texts: [[1.0]],
        lambda texts: [1.0, 2.0],
        lambda texts: [[1.0], [1.0, 2.0]],
        lambda texts: [[], []],
        lambda texts: [[1.0], [float("nan")]],
        lambda texts: None,
        lambda texts: float(texts[0]),
    ],
    ids=["too few", "flat", "ragged", "empty", "not finite", "nothing", "raises"],
)
def test_a_faulty_function_gives_an_error_that_quotes_nothing(function):
    with pytest.raises(EmbedderError) as raised:
        load_embedder(function).encode(["private", "text"])
    assert "private" not in str(raised.value)
