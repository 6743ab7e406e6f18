"""Validates the built classifier: it loads, and gives probabilities for extreme images."""

import os
import sys
from pathlib import Path

import numpy as np
from lib import images, network


def main() -> None:
    weights = network.load(Path(os.environ["VERCD_OUT"]))
    black_and_white = np.repeat([[0], [1]], images.PIXELS, axis=1).astype(np.float32)
    odds = network.forward(weights, black_and_white)[1]
    if odds.shape != (2, len(images.CLASSES)) or not np.allclose(odds.sum(axis=1), 1):
        sys.exit(f"these are not probabilities of the {len(images.CLASSES)} classes: {odds}")
    print("the model loads, and gives a probability for each class")


if __name__ == "__main__":
    main()
