"""A network with one hidden layer, fitted by least squares with Adam."""

import numpy as np

from lib.logs import Array, Arrays


def forward(model: Arrays, features: Array) -> tuple[Array, Array, Array]:
    scaled = (features - model["x_mean"]) / model["x_scale"]
    hidden = np.maximum(scaled @ model["w1"] + model["b1"], 0)
    return scaled, hidden, hidden @ model["w2"] + model["b2"]


def predict(model: Arrays, features: Array) -> Array:
    return np.asarray(forward(model, features)[2] * model["y_scale"] + model["y_mean"])


def fit(features: Array, targets: Array, width: int, steps: int) -> Arrays:
    rng = np.random.default_rng(0)
    model = {
        "x_mean": features.mean(axis=0),
        "x_scale": features.std(axis=0) + 1e-6,
        "y_mean": targets.mean(axis=0),
        "y_scale": targets.std(axis=0) + 1e-6,
        "w1": rng.normal(0, 0.5, (features.shape[1], width)),
        "b1": np.zeros(width),
        "w2": rng.normal(0, 0.1, (width, targets.shape[1])),
        "b2": np.zeros(targets.shape[1]),
    }
    wanted = (targets - model["y_mean"]) / model["y_scale"]
    means: Arrays = {}
    squares: Arrays = {}
    for step in range(steps):
        batch = rng.integers(0, len(features), 256)
        scaled, hidden, result = forward(model, features[batch])
        error = (result - wanted[batch]) / len(batch)
        back = error @ model["w2"].T * (hidden > 0)
        slopes = {
            "w1": scaled.T @ back,
            "b1": back.sum(axis=0),
            "w2": hidden.T @ error,
            "b2": error.sum(axis=0),
        }
        for name, slope in slopes.items():
            means[name] = 0.9 * means.get(name, slope) + 0.1 * slope
            squares[name] = 0.99 * squares.get(name, slope**2) + 0.01 * slope**2
            model[name] -= 0.02 * (1 - step / steps) * means[name] / (squares[name] ** 0.5 + 1e-8)
    return model
