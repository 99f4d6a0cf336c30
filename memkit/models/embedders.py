"""The interface to embedding models, and the choice among them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import EmbedderError, MemkitError, describe, import_extra
from ..forking import unforked
from ..text.keywords import keyword
from ..text.unicode import storable

Floats = NDArray[np.float32]

DEFAULT = "default"
MULTILINGUAL = "multilingual"
CUSTOM = "custom"  # recorded for a function, which another process cannot load by name

# A content token: its keyword, and the signs of its vector. That is 52 bytes in place of 1,536.
TOKEN_BITS = 384
TOKEN = np.dtype([("key", "<u4"), ("bits", "<u8", TOKEN_BITS // 64)])
MAX_TOKENS = 48


class Encoded(NamedTuple):
    vector: Floats  # unit length
    tokens: NDArray[np.void]  # empty if the model gives no token vectors


class Output(NamedTuple):
    """What a model gives for one text."""

    vector: Any
    pieces: Sequence[str] = ()
    piece_vectors: Any = None


class Embedder(ABC):
    """A loaded model. Safe to call from several threads."""

    @abstractmethod
    def run(self, texts: list[str]) -> list[Output]: ...

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        if not texts:
            return []
        try:
            with unforked:
                outputs = self.run([storable(text) for text in texts])
            vectors = np.array([output.vector for output in outputs], dtype=np.float32)
        except MemkitError:
            raise
        except Exception as error:
            raise EmbedderError(f"the embedder failed: {describe(error)}") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise EmbedderError("the embedder must return one vector of finite numbers for each text")
        return [Encoded(vector, _compress(output)) for vector, output in zip(unit(vectors), outputs, strict=True)]


class FunctionEmbedder(Embedder):
    """The application's own function from texts to vectors."""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function

    def run(self, texts: list[str]) -> list[Output]:
        return [Output(vector) for vector in self._function(texts)]


def load_embedder(choice: object) -> Embedder:
    if choice == CUSTOM:
        raise EmbedderError("this store was made with the application's own embedder function; pass it as embedder=")
    if not isinstance(choice, str) and callable(choice):
        return FunctionEmbedder(choice)
    with unforked:
        if choice == DEFAULT:
            from .onnx import OnnxEmbedder

            return OnnxEmbedder()
        import_extra("sentence_transformers", "sentence-transformers")
        from .transformers import SentenceTransformersEmbedder

        return SentenceTransformersEmbedder(str(choice))


def unit(vectors: Floats) -> Floats:
    lengths: Floats = np.maximum(np.sqrt(np.vecdot(vectors, vectors)), np.float32(1e-12))
    return vectors / lengths[..., None]


def join(first: Encoded, second: Encoded) -> Encoded:
    """Stands in for the encoding of two texts run together, and saves running the model again."""
    return Encoded(unit(first.vector + second.vector), np.concatenate([first.tokens, second.tokens])[:MAX_TOKENS])


def _compress(output: Output) -> NDArray[np.void]:
    keys = [_piece_key(piece) for piece in output.pieces]
    content = [n for n, key in enumerate(keys) if key][:MAX_TOKENS]
    tokens = np.empty(len(content), TOKEN)
    if content:
        signs = output.piece_vectors[content, :TOKEN_BITS] > 0
        if signs.shape[1] < TOKEN_BITS:
            signs = signs[:, np.arange(TOKEN_BITS) % signs.shape[1]]
        tokens["key"] = [keys[n] for n in content]
        tokens["bits"] = np.ascontiguousarray(np.packbits(signs, axis=1)).view("<u8")
    return tokens


@lru_cache(maxsize=50_000)
def _piece_key(piece: str) -> int:
    word = piece.lstrip("#▁Ġ").lower()
    contraction = piece in ("s", "m", "t", "d", "ve", "re", "ll")
    return keyword(word) if word.isalnum() and not contraction else 0
