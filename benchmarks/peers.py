"""Other ways to remember. None uses a language model, and those that embed use all-MiniLM-L6-v2, as memkit does.

This module does not import memkit's manager, so a peer's start-up is not charged for it.
"""

import importlib.util
import math
import os
import socket
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from memkit.bench.cases import Case
from memkit.bench.systems import Injected, Item, System
from memkit.bench.words import STOP_WORDS, words
from memkit.errors import MissingExtra

BUDGET = 500
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HITS = 20  # mem0's default
DEEP_HITS = 100  # for recall@k, and to fill larger budgets


def count_tokens(text: str) -> int:
    return math.ceil(len(text) / 4)


class Explored(NamedTuple):
    ranking: list[str]  # message ids, best first
    blocks: dict[int, Injected]  # by budget


class Contender(System):
    @abstractmethod
    def explore(self, user: str, question: str, budgets: Sequence[int]) -> Explored:
        """A deeper look at a question than `ask` takes. It is never timed."""


class Turn(NamedTuple):
    id: str
    text: str
    at: datetime


class Verbatim(Contender):
    """Stores the user's turns whole. Its hits fill the budget in rank order, dated."""

    turns: Sequence[Turn] = ()

    @abstractmethod
    def index(self, user: str, texts: list[str]) -> None: ...

    @abstractmethod
    def search(self, user: str, question: str, most: int) -> list[int]:
        """Positions in the texts that were indexed, best first."""

    def learn(self, user: str, case: Case) -> None:
        self.turns = [
            Turn(m["id"], f"{m['name']}: {m['content']}" if "name" in m else m["content"], at)
            for at, messages in case.sessions
            for m in messages
            if m["role"] == "user"
        ]
        self.index(user, self.stored(user))

    def ask(self, user: str, question: str) -> Injected:
        return self._fill(self.search(user, question, HITS), BUDGET)

    def explore(self, user: str, question: str, budgets: Sequence[int]) -> Explored:
        hits = self.search(user, question, DEEP_HITS)
        return Explored([self.turns[hit].id for hit in hits], {budget: self._fill(hits, budget) for budget in budgets})

    def stored(self, user: str) -> list[str]:
        return [turn.text for turn in self.turns]

    def _fill(self, hits: Iterable[int], budget: int) -> Injected:
        block, items = "", []
        for turn in (self.turns[hit] for hit in hits):
            line = f"{turn.at:%Y-%m-%d} {turn.text}\n"
            if count_tokens(block + line) <= budget:
                block += line
                items.append(Item(turn.text, [turn.id]))
        return Injected(block, items)


class Bm25(Verbatim):
    def __init__(self, folder: Path) -> None:
        import bm25s

        self._bm25 = bm25s.BM25(k1=0.9, b=0.4)

    def index(self, user: str, texts: list[str]) -> None:
        self._bm25.index([sorted(words(text)) for text in texts], show_progress=False)

    def search(self, user: str, question: str, most: int) -> list[int]:
        scores = self._bm25.get_scores(sorted(words(question)) or ["-"])
        return [n for n in (-scores).argsort()[:most] if scores[n] > 0]


class Chroma(Verbatim):
    """What people write by hand: sentence-transformers into one Chroma collection."""

    def __init__(self, folder: Path) -> None:
        import chromadb
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(MODEL)
        self._client = chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))
        self._turns = self._client.get_or_create_collection("turns", embedding_function=None)

    def index(self, user: str, texts: list[str]) -> None:
        ids = [f"{user}:{n}" for n in range(len(texts))]
        self._turns.add(ids, self._model.encode(texts), metadatas=[{"user": user}] * len(texts), documents=texts)

    def search(self, user: str, question: str, most: int) -> list[int]:
        found = self._turns.query(self._model.encode([question]), n_results=most, where={"user": user})
        return [int(id_.rpartition(":")[2]) for id_ in found["ids"][0]]

    def close(self) -> None:
        self._client.close()


class Mem0(Verbatim):
    """mem0 without its LLM (`infer=False`), at its best otherwise: Qdrant with BM25, and a collection for each user."""

    def __init__(self, folder: Path) -> None:
        # Without any of these, mem0 would fail, drop a part of its search, or try a download.
        for module in ("mem0", "fastembed", "spacy", "en_core_web_sm"):
            if not importlib.util.find_spec(module):
                raise MissingExtra(f"the mem0 peer needs {module}; see benchmarks/requirements.txt")
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
        from fastembed.sparse.bm25 import Bm25 as Sparse
        from mem0 import Memory

        # mem0 insists on an LLM client. It gets a port of ours that accepts nothing, so no call could leave.
        self._no_llm = socket.socket()
        self._no_llm.bind(("127.0.0.1", 0))
        llm = {"api_key": "unused", "openai_base_url": f"http://127.0.0.1:{self._no_llm.getsockname()[1]}"}
        qdrant = {"path": str(folder / "qdrant"), "embedding_model_dims": 384}
        self._memory = Memory.from_config(
            {
                "llm": {"provider": "openai", "config": llm},
                "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._store = self._memory.vector_store
        # The BM25 "model" is only a list of stop words, so it is supplied from here.
        self._store._bm25_encoder = Sparse("Qdrant/bm25", specific_model_path=str(folder), stopwords=set(STOP_WORDS))

    def index(self, user: str, texts: list[str]) -> None:
        self._store.collection_name = user
        self._store.create_col(384, False)
        for n, text in enumerate(texts):
            self._memory.add([{"role": "user", "content": text}], user_id=user, metadata={"n": n}, infer=False)

    def search(self, user: str, question: str, most: int) -> list[int]:
        self._store.collection_name = user
        found = self._memory.search(question, filters={"user_id": user}, top_k=most)
        return [hit["metadata"]["n"] for hit in found["results"]]

    def close(self) -> None:
        self._memory.close()
        self._store.client.close()
        self._no_llm.close()


PEERS = {"bm25": Bm25, "chroma": Chroma, "mem0": Mem0}
