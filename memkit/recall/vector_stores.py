"""The per-user vector store. It is always derived from SQL, so losing it loses nothing."""

from abc import ABC, abstractmethod

import numpy as np

from ..facts.index import UserIndex
from ..models.embedders import Floats
from ..storage import info
from ..storage.database import Database

EXACT = "exact"
EMBEDDED_CHROMA = "chroma"


class VectorStore(ABC):
    external = False  # whether it keeps a copy, which must be told of changes

    @abstractmethod
    def cosines(self, index: UserIndex, query: Floats) -> Floats:
        """One for each fact in the index: 1 for the same direction, 0 for none in common, -1 for the opposite.

        A store that searches approximately gives its lowest found value for the facts that it did not reach.
        """

    def sync(self, user_key: str) -> None:  # noqa: B027 - nothing to do without a copy
        """Hold exactly the vectors that SQL has for this user. It needs no model."""

    def close(self) -> None:  # noqa: B027
        """Release files and connections."""


class ExactScan(VectorStore):
    def cosines(self, index: UserIndex, query: Floats) -> Floats:
        # Not a matrix product, which would wake BLAS's threads to compete with the embedder's.
        cosines: Floats = np.vecdot(index.columns.vectors, query)
        return cosines


def open_vector_store(database: Database, choice: str | None) -> VectorStore:
    """Use and record the application's choice, or adopt the recorded one."""
    with database.read() as connection:
        recorded = info.get(connection, "vector_store") or {"kind": EXACT}
    kind = choice or recorded["kind"]
    store: VectorStore = ExactScan()
    # Embedded Chroma belongs to the one process that asks for it. Others scan the same vectors in SQL.
    if kind != EXACT and (choice or kind != EMBEDDED_CHROMA):
        from .chroma import ChromaStore

        store = ChromaStore(database, kind)
    if kind != recorded["kind"]:
        with database.write() as connection:
            info.put(connection, "vector_store", {"kind": kind})
    return store
