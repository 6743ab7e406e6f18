"""Adds stages' outputs to frames: infer.py STAGE=MODEL_FOLDER..."""

import sys
from pathlib import Path

from lib.logs import input_folder, load, save
from lib.stack import apply

frames = load(input_folder("frames"))
for argument in sys.argv[1:]:
    stage, _, model = argument.partition("=")
    frames = apply(stage, Path(model), frames)
save("frames.npz", frames)
