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


def read(paths: list[Path]) -> Floats:
    """Reads images as rows scaled to 0..1."""
    rows = [path.read_bytes().removeprefix(PGM_HEADER) for path in paths]
    for path, row in zip(paths, rows, strict=True):
        if len(row) != PIXELS:
            raise ValueError(f"{path} is not a PGM file like the dataset's, of 28 by 28 pixels")
    pixels = np.frombuffer(b"".join(rows), dtype=np.uint8).reshape(len(rows), PIXELS)
    return pixels.astype(np.float32) / np.float32(255)


def load(split: Path) -> tuple[Floats, Labels]:
    """Reads every image of a split, with the index of each one's class."""
    paths = [path for name in CLASSES for path in sorted((split / name).iterdir())]
    return read(paths), np.array([CLASSES.index(path.parent.name) for path in paths], np.int64)
