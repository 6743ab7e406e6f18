"""Makes a stage's training examples from frames: prepare.py STAGE"""

import sys

from lib.logs import input_folder, load, report, save
from lib.stack import STAGES, features

stage, frames = sys.argv[1], load(input_folder("frames"))
targets = frames[STAGES[stage].learns]
save("examples.npz", {"features": features(stage, frames), "targets": targets})
report("stats.json", {"examples": len(targets)})
