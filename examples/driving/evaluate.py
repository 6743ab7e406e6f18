"""Scores one stage, in all and by label: evaluate.py STAGE

The stages before it are taken to be perfect, so the score is of this model alone.
"""

import sys

import numpy as np
from lib.logs import LABELS, input_folder, load, report
from lib.stack import STAGES, apply

stage, frames = sys.argv[1], load(input_folder("frames"))
frames |= {name: frames[earlier.learns] for name, earlier in STAGES.items()}
result, truth = apply(stage, input_folder("model"), frames)[stage], frames[STAGES[stage].learns]
if stage == "detection":
    name, scores = "accuracy", result.argmax(axis=1) == truth.argmax(axis=1)
else:
    name, scores = "mean_error", np.abs(result - truth)[:, 0]
by_label = {label: scores[frames["label"][:, i] == 1].mean() for i, label in enumerate(LABELS)}
report("metrics.json", {name: {"all": scores.mean()} | by_label})
