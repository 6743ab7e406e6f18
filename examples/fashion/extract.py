"""Unpacks Fashion-MNIST's archives into one image file each."""

import gzip
import json
import os
from pathlib import Path

from lib.images import CLASSES, PGM_HEADER, PIXELS

IMAGES_HEADER = 16
LABELS_HEADER = 8


def extract(raw: Path, prefix: str, split: Path) -> dict[str, int]:
    """Writes one split, and returns how many images each class has."""
    images = gzip.decompress((raw / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[IMAGES_HEADER:]
    labels = gzip.decompress((raw / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[LABELS_HEADER:]
    for name in CLASSES:
        (split / name).mkdir(parents=True)
    for number, label in enumerate(labels):
        pixels = images[number * PIXELS : (number + 1) * PIXELS]
        (split / CLASSES[label] / f"{number:05}.pgm").write_bytes(PGM_HEADER + pixels)
    print(f"{split.name}: {len(labels)} images")
    return {name: labels.count(label) for label, name in enumerate(CLASSES)}


def main() -> None:
    raw, out = Path(os.environ["VERCD_IN_RAW"]), Path(os.environ["VERCD_OUT"])
    stats = {
        "train": extract(raw, "train", out / "train"),
        "test": extract(raw, "t10k", out / "test"),
    }
    (out / "stats.json").write_text(json.dumps(stats, indent=2) + "\n")


if __name__ == "__main__":
    main()
