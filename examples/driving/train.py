"""Fits a network to any stage's examples."""

import os

from lib import network
from lib.logs import input_folder, load, save

examples = load(input_folder("examples"))
width, steps = int(os.environ["VERCD_PARAM_WIDTH"]), int(os.environ["VERCD_PARAM_STEPS"])
save("weights.npz", network.fit(examples["features"], examples["targets"], width, steps))
print(f"trained on {len(examples['targets'])} examples")
