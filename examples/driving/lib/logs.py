"""Frames, kept as named arrays with a row for each, and the folders that vercd gives a recipe."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

LABELS = ("car", "pedestrian", "cyclist")


def input_folder(alias: str) -> Path:
    return Path(os.environ[f"VERCD_IN_{alias.upper()}"])


def output(name: str) -> Path:
    return Path(os.environ["VERCD_OUT"], name)


def load(folder: Path) -> Arrays:
    """The arrays of every .npz file in or below folder, joined in the order of their names."""
    files = [dict(np.load(path)) for path in sorted(folder.rglob("*.npz"))]
    return {name: np.concatenate([file[name] for file in files]) for name in files[0]}


def save(name: str, arrays: Arrays) -> None:
    np.savez(output(name), **arrays)


def report(name: str, numbers: dict[str, Any]) -> None:
    output(name).write_text(json.dumps(numbers, indent=2) + "\n")
    print(json.dumps(numbers))
