"""A network with one hidden layer, trained by gradient descent."""

from pathlib import Path

import numpy as np

from lib.images import CLASSES, PIXELS, Floats, Labels

Weights = dict[str, Floats]


def create(hidden: int, seed: int) -> Weights:
    random = np.random.default_rng(seed)
    return {
        "w1": random.normal(0, (2 / PIXELS) ** 0.5, (PIXELS, hidden)).astype(np.float32),
        "b1": np.zeros(hidden, dtype=np.float32),
        "w2": random.normal(0, (1 / hidden) ** 0.5, (hidden, len(CLASSES))).astype(np.float32),
        "b2": np.zeros(len(CLASSES), dtype=np.float32),
    }


def load(folder: Path) -> Weights:
    return dict(np.load(folder / "weights.npz"))


def forward(weights: Weights, images: Floats) -> tuple[Floats, Floats]:
    """Returns the hidden layer and each class's probability."""
    hidden = np.maximum(images @ weights["w1"] + weights["b1"], 0)
    scores = hidden @ weights["w2"] + weights["b2"]
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return hidden, odds / odds.sum(axis=1, keepdims=True)


def step(weights: Weights, images: Floats, labels: Labels, rate: float) -> float:
    """Learns from one batch, and returns its loss."""
    hidden, error = forward(weights, images)
    rows = np.arange(len(labels))
    loss = float(-np.log(error[rows, labels] + 1e-9).mean())
    error[rows, labels] -= 1
    error *= rate / len(labels)
    hidden_error = (error @ weights["w2"].T) * (hidden > 0)
    weights["w2"] -= hidden.T @ error
    weights["b2"] -= error.sum(axis=0)
    weights["w1"] -= images.T @ hidden_error
    weights["b1"] -= hidden_error.sum(axis=0)
    return loss
