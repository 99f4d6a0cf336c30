"""Any model or folder that the sentence-transformers library can load."""

import threading
from typing import Any

from sentence_transformers import SentenceTransformer

from ..errors import EmbedderError
from .embedders import MULTILINGUAL, Embedder, Output

_ALIASES = {
    MULTILINGUAL: (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    )
}


class SentenceTransformersEmbedder(Embedder):
    def __init__(self, name: str) -> None:
        name, revision = _ALIASES.get(name, (name, None))
        try:
            self._model = _load(name, revision)
        except Exception as error:
            raise EmbedderError(f"cannot load the embedding model {name}: {error}") from error
        self._lock = threading.Lock()  # each call reconfigures the tokenizer

    def run(self, texts: list[str]) -> list[Output]:
        with self._lock:
            results: Any = self._model.encode(texts, output_value=None, show_progress_bar=False)
            return [self._output(result) for result in results]

    def _output(self, result: dict[str, Any]) -> Output:
        vector = result["sentence_embedding"].float().cpu().numpy()
        if "token_embeddings" not in result:  # a static model
            return Output(vector)
        real = result["attention_mask"].bool()
        pieces = self._model.tokenizer.convert_ids_to_tokens(result["input_ids"][real].tolist())
        return Output(vector, pieces, result["token_embeddings"][real].float().cpu().numpy())


def _load(name: str, revision: str | None) -> Any:
    try:
        return SentenceTransformer(name, revision=revision, local_files_only=True)
    except OSError:  # not cached yet; without the first try, every start would call the hub
        return SentenceTransformer(name, revision=revision)
