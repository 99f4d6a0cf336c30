"""The embedder that a store uses: loaded on first need, and checked against the one that made its vectors."""

import base64
import os
import threading
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from sqlalchemy import Connection

from ..errors import EmbedderMismatch
from ..forking import unforked
from ..models.embedders import CUSTOM, DEFAULT, MULTILINGUAL, Embedder, Encoded, Floats, load_embedder
from ..models.heads import PROBE, Heads, calibrate, same_model, shipped_heads
from ..storage import facts, info
from ..storage.database import Database
from ..storage.facts import FactRow


@dataclass(frozen=True)
class Model:
    embedder: Embedder
    heads: Heads
    generation: int  # rises each time the store changes its embedder

    def stamp(self, row: FactRow, encoded: Encoded) -> FactRow:
        vector = encoded.vector.astype("<f2").tobytes()
        return replace(row, generation=self.generation, vector=vector, tokens=encoded.tokens.tobytes())

    def embed(self, rows: list[FactRow]) -> list[FactRow]:
        return list(map(self.stamp, rows, self.embedder.encode([row.text for row in rows])))


class Encoder:
    def __init__(self, database: Database, choice: object) -> None:
        self._database = database
        self._choice = choice
        self._model: Model | None = None
        self._lock = threading.Lock()

    def announce(self) -> None:
        """Record this process's choice in a new store, before a process with no choice settles on the default."""
        if self._choice is not None:
            with self._database.write() as connection:
                if info.lock(connection, "embedder") is None:
                    info.put(connection, "embedder", {"name": _name(self._choice), "probe": [], "generation": 0})

    def load(self, *, take_over: bool = False) -> Model:
        """With `take_over`, a different model becomes the store's, and the stored vectors become outdated."""
        if (model := self._model) and not take_over:
            return model
        with unforked, self._lock:
            if self._model is None or take_over:
                self._model = self._load(take_over)
            return self._model

    def confirm(self, connection: Connection, model: Model) -> None:
        """Refuse to go on with a model that another process has replaced."""
        if info.get(connection, "embedder")["generation"] != model.generation:
            self._model = None
            raise EmbedderMismatch("another process changed this store's embedder; try again")

    def close(self) -> None:
        self._model = None

    def _load(self, take_over: bool) -> Model:
        with self._database.read() as connection:
            recorded = info.get(connection, "embedder")
        choice = self._choice if self._choice is not None else recorded["name"] if recorded else DEFAULT
        embedder = load_embedder(choice)
        probe = embedder.encode([PROBE])[0].vector
        if not _matches(recorded, probe) or take_over:
            recorded = self._record(_name(choice), probe, take_over)
        generation = recorded["generation"]
        return Model(embedder, shipped_heads(probe) or self._fitted_heads(embedder, generation), generation)

    def _record(self, name: str, probe: Floats, take_over: bool) -> Any:
        with self._database.write() as connection:
            recorded = info.lock(connection, "embedder") or {"probe": [], "generation": 0}
            changed = not _matches(recorded, probe)
            if changed and not take_over and facts.any_stored(connection):
                raise EmbedderMismatch(
                    f"this store's vectors were made by the embedder {recorded.get('name')!r}, and {name!r} is a "
                    "different model. Leave embedder unset to adopt the store's, or call reindex() to change over"
                )
            recorded = {"name": name, "probe": probe.tolist(), "generation": recorded["generation"] + changed}
            info.put(connection, "embedder", recorded)
        return recorded

    def _fitted_heads(self, embedder: Embedder, generation: int) -> Heads:
        with self._database.read() as connection:
            saved = info.get(connection, "heads")
        made_for = [generation, version("memkit-llm")]  # heads suit one model, and one release's labels and lexicons
        if not saved or saved["made_for"] != made_for:
            saved = {"made_for": made_for, "weights": base64.b64encode(calibrate(embedder)).decode()}
            with self._database.write() as connection:
                info.put(connection, "heads", saved)
        return Heads.from_bytes(base64.b64decode(saved["weights"]))


def _matches(recorded: Any, probe: Floats) -> bool:
    known = np.array(recorded["probe"] if recorded else [], dtype=np.float32)
    return np.array_equal(known, probe) or same_model(known, probe)  # a zero vector has no direction to compare


def _name(choice: object) -> str:
    """What another process, in another folder, can load the same model by."""
    if not isinstance(choice, str):
        return CUSTOM
    return os.path.abspath(choice) if choice not in (DEFAULT, MULTILINGUAL) and os.path.isdir(choice) else choice
