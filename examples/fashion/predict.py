"""Classifies images with a model from the mount, such as production/shop/classifier/latest."""

import argparse
from pathlib import Path

from lib import images, network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder that holds weights.npz")
    parser.add_argument("images", type=Path, nargs="+", help="PGM files of 28 by 28 pixels")
    args = parser.parse_args()
    # Followed once, so that the release that is named is the one that is used.
    model = args.model.resolve()
    try:
        odds = network.forward(network.load(model), images.read(args.images))[1]
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    print(f"model {model}")
    for path, row in zip(args.images, odds, strict=True):
        print(f"{path.name}: {images.CLASSES[row.argmax()]} ({row.max():.4f})")


if __name__ == "__main__":
    main()
