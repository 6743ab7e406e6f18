"""The three stages. Each sees the sensors and what the stages before it made of them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lib import network
from lib.logs import Array, Arrays, load


class Stage(NamedTuple):
    sees: tuple[str, ...]
    learns: str


# A stage's output is added to the frames under the stage's name.
STAGES = {
    "detection": Stage(("shape",), "label"),
    "prediction": Stage(("detection", "motion"), "later_gap"),
    "planning": Stage(("detection", "prediction"), "braking"),
}


def features(stage: str, frames: Arrays) -> Array:
    return np.hstack([frames[name] for name in STAGES[stage].sees])


def apply(stage: str, model: Path, frames: Arrays) -> Arrays:
    return frames | {stage: network.predict(load(model), features(stage, frames))}
