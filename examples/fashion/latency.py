"""Times the classifier on one image at a time."""

import json
import os
import time
from pathlib import Path

import numpy as np
from lib import images, network

WARM_UP = 100
TIMED = 2000


def main() -> None:
    weights = network.load(Path(os.environ["VERCD_IN_MODEL"]))
    pictures = np.random.default_rng(0).random((WARM_UP + TIMED, 1, images.PIXELS), np.float32)
    times = []
    for picture in pictures:
        start = time.perf_counter()
        network.forward(weights, picture)
        times.append((time.perf_counter() - start) * 1000)
    metrics = {f"p{rank}": float(np.percentile(times[WARM_UP:], rank)) for rank in (50, 99)}
    (Path(os.environ["VERCD_OUT"]) / "metrics.json").write_text(
        json.dumps({"latency_ms": metrics}, indent=2) + "\n"
    )


if __name__ == "__main__":
    main()
