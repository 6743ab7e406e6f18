"""Measures the classifier on the test images."""

import json
import os
from pathlib import Path

from lib import images, network


def main() -> None:
    weights = network.load(Path(os.environ["VERCD_IN_MODEL"]))
    pixels, labels = images.load(Path(os.environ["VERCD_IN_DATA"]) / "test")
    right = network.forward(weights, pixels)[1].argmax(axis=1) == labels
    metrics = {
        "accuracy": float(right.mean()),
        "images": len(labels),
        "by_class": {
            name: float(right[labels == i].mean()) for i, name in enumerate(images.CLASSES)
        },
    }
    (Path(os.environ["VERCD_OUT"]) / "metrics.json").write_text(
        json.dumps(metrics, indent=2) + "\n"
    )


if __name__ == "__main__":
    main()
