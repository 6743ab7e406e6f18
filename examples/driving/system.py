"""Scores the whole stack, from sensors to brakes, against what the driver did."""

import numpy as np
from lib.logs import input_folder, load, report

HARD, SLIGHT = 1.5, 0.5  # braking, in m/s²

frames = load(input_folder("replay"))
models = [load(folder) for folder in input_folder("stack").iterdir()]
planned, driven = frames["planning"][:, 0], frames["braking"][:, 0]
report(
    "metrics.json",
    {
        "frames": len(driven),
        "weights": sum(array.size for model in models for array in model.values()),
        "braking_error": np.abs(planned - driven).mean(),
        "missed_braking": (planned[driven > HARD] < SLIGHT).mean(),
        "needless_braking": (planned[driven < SLIGHT] > HARD).mean(),
    },
)
