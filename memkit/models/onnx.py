"""The default embedder: all-MiniLM-L6-v2 in int8, run by ONNX Runtime."""

import ctypes
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ..errors import EmbedderError
from ..forking import ForkAware
from .embedders import Embedder, Floats, Output

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_MAX_TEXT_TOKENS = 256
_BATCH_TOKENS = 384
_BULK_TOKENS = 2_000
_THREADS = min(os.cpu_count() or 1, 4)


class OnnxEmbedder(Embedder, ForkAware):
    def __init__(self) -> None:
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}  # by their number of threads
        try:
            self._model_file = _fetch("onnx/model_quantized.onnx")
            self._tokenizer = Tokenizer.from_file(_fetch("tokenizer.json"))
            self._session(_THREADS)
        except Exception as error:
            raise EmbedderError(
                f"cannot load the embedding model {REPOSITORY}. Its first use downloads 23 MB from huggingface.co "
                f"into the Hugging Face cache (HF_HOME); on an offline machine, copy that cache in. Cause: {error}"
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TEXT_TOKENS)
        self.watch_forks()

    def run(self, texts: list[str]) -> list[Output]:
        encodings = [self._tokenizer.encode(text) for text in texts]
        ids = [encoding.ids for encoding in encodings]
        batches = list(_batches(ids))
        inputs = [np.array([ids[n] for n in batch], dtype=np.int64) for batch in batches]
        if _THREADS > 1 and sum(map(len, ids)) > _BULK_TOKENS:
            # A batch for each thread is quicker than all threads on each batch.
            with ThreadPoolExecutor(_THREADS, "memkit-embed") as pool:
                results = list(pool.map(partial(_states, self._session(1)), inputs))
        else:
            results = [_states(self._session(_THREADS), batch) for batch in inputs]
        outputs = {
            n: Output(pooled, encodings[n].tokens, pieces)
            for batch, states in zip(batches, results, strict=True)
            for n, pooled, pieces in zip(batch, states.sum(axis=1), states, strict=True)
        }
        return [outputs[n] for n in range(len(texts))]

    def after_fork(self) -> None:
        # A session's threads are gone, and its destructor would wait for them for ever. So it is never freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sessions))
        self._sessions = {}

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        if threads not in self._sessions:
            onnxruntime.disable_telemetry_events()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            # Spin between a run's operators, but not between runs, when the cores are the application's.
            options.add_session_config_entry("session.force_spinning_stop", "1")
            providers = ["CPUExecutionProvider"]
            self._sessions[threads] = onnxruntime.InferenceSession(self._model_file, options, providers=providers)
        return self._sessions[threads]


def _states(session: onnxruntime.InferenceSession, ids: NDArray[np.int64]) -> Floats:
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    states: Floats = session.run(None, feed)[0]
    return states


def _fetch(filename: str) -> str:
    """The cached file, with no request. Otherwise a download, with the hub's progress bar."""
    cached = try_to_load_from_cache(REPOSITORY, filename, revision=REVISION)
    return cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, filename, revision=REVISION)


def _batches(ids: list[list[int]]) -> Iterator[list[int]]:
    """Texts of equal length, since padding would cost time and shift the int8 scales."""
    by_length: dict[int, list[int]] = {}
    for n, tokens in enumerate(ids):
        by_length.setdefault(len(tokens), []).append(n)
    for length, members in by_length.items():
        size = max(1, _BATCH_TOKENS // length)
        for start in range(0, len(members), size):
            yield members[start : start + size]
