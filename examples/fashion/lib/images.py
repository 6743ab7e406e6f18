"""The dataset on disk: SPLIT/CLASS/NUMBER.pgm."""

from pathlib import Path

import numpy as np
import numpy.typing as npt

CLASSES = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle-boot",
)
PIXELS = 28 * 28
PGM_HEADER = b"P5\n28 28\n255\n"

Floats = npt.NDArray[np.float32]
Labels = npt.NDArray[np.int64]


def load(split: Path) -> tuple[Floats, Labels]:
    """Reads every image of a split, as rows scaled to 0..1, with the index of each one's class."""
    rows: list[bytes] = []
    labels: list[int] = []
    for label, name in enumerate(CLASSES):
        for path in sorted((split / name).iterdir()):
            rows.append(path.read_bytes().removeprefix(PGM_HEADER))
            labels.append(label)
    pixels = np.frombuffer(b"".join(rows), dtype=np.uint8).reshape(len(rows), PIXELS)
    return (pixels / 255).astype(np.float32), np.array(labels, dtype=np.int64)
