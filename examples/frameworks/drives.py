"""The logs as a PyTorch dataset, and the training that the examples share."""

from pathlib import Path

import numpy as np
import torch

SCALE = 20  # brings speeds and gaps near 1


class Drives:
    """An item is one drive: a row of speed, gap and brake for each moment."""

    def __init__(self, folder: Path) -> None:
        # Unlike glob, iterdir reports a version that cannot be built.
        self.paths = sorted(folder.iterdir())

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        table = np.loadtxt(self.paths[index], np.float32, delimiter=",", skiprows=1)
        return torch.from_numpy(table[:, 1:])


def train_epoch(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, loader: torch.utils.data.DataLoader
) -> float:
    """Returns the mean loss."""
    total = 0.0
    for batch in loader:
        optimizer.zero_grad()
        scores = model(batch[..., :2] / SCALE)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, batch[..., 2:])
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)
