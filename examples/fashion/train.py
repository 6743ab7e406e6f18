"""Trains the classifier. A run that was cut short goes on from its last epoch."""

import argparse
import os
from pathlib import Path

import numpy as np
import yaml
from lib import images, network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--lr", type=float, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    config = yaml.safe_load(Path(os.environ["VERCD_CONFIG"]).read_text())
    checkpoint = Path(os.environ["VERCD_STATE"]) / "checkpoint.npz"

    weights, first_epoch = network.create(config["hidden"], config["seed"]), 0
    if checkpoint.exists():
        weights = dict(np.load(checkpoint))
        first_epoch = int(weights.pop("epochs"))
        print(f"resuming after epoch {first_epoch}")

    pixels, labels = images.load(args.data / "train")
    for epoch in range(first_epoch, config["epochs"]):
        order = np.random.default_rng([config["seed"], epoch]).permutation(len(labels))
        batches = np.array_split(order, len(order) // config["batch"])
        losses = [network.step(weights, pixels[rows], labels[rows], args.lr) for rows in batches]
        partial = checkpoint.with_name("partial.npz")
        np.savez(partial, epochs=epoch + 1, **weights)
        partial.replace(checkpoint)
        print(f"epoch {epoch + 1} of {config['epochs']}: loss {np.mean(losses):.4f}")
    np.savez(args.out / "weights.npz", **weights)


if __name__ == "__main__":
    main()
