"""A classifier with one hidden layer: the shape of every head."""

from typing import Any, NamedTuple

import numpy as np

from .embedders import Floats


class Network(NamedTuple):
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def logits(self, inputs: Floats) -> Floats:
        # Row by row: one large product would wake BLAS's threads, which then spin against the embedder's.
        hidden = np.maximum((inputs[:, None, :] @ self.hidden)[:, 0] + self.hidden_bias, 0)
        logits: Floats = (hidden[:, None, :] @ self.output)[:, 0] + self.output_bias
        return logits


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(logits: Floats) -> Floats:
    shares: Floats = (np.tanh(logits / 2) + 1) / 2
    return shares


def fit(
    inputs: Floats, targets: Floats, *, exclusive: bool, width: int = 96, steps: int = 2_000, dropout: float = 0.25
) -> Network:
    """Train with AdamW, from a fixed seed. `exclusive` says that a row has exactly one label."""
    random = np.random.default_rng(0)
    sizes = [(inputs.shape[1], width), (width,), (width, targets.shape[1]), (targets.shape[1],)]
    weights = [(random.normal(size=size) * (len(size) - 1) / np.sqrt(size[0])).astype(np.float32) for size in sizes]
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))

    def keep(shape: tuple[int, ...]) -> Any:
        return (random.random(shape, dtype=np.float32) >= dropout) / np.float32(1 - dropout)

    for step in range(1, steps + 1):
        rows = random.integers(len(inputs), size=128)
        batch = inputs[rows] * keep(inputs[rows].shape)
        hidden = batch @ weights[0] + weights[1]
        active = (hidden > 0) * keep(hidden.shape)
        hidden *= active
        error = ((softmax if exclusive else sigmoid)(hidden @ weights[2] + weights[3]) - targets[rows]) / len(rows)
        hidden_error = error @ weights[2].T * active
        gradients = [batch.T @ hidden_error, hidden_error.sum(axis=0), hidden.T @ error, error.sum(axis=0)]
        rate = 0.004 * (1 - step / (steps + 1))
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + 0.3 * weight)
    return Network(*weights)
