"""Turns one raw log, the one that VERCD_ITEM names, into arrays."""

import os
import shutil

import numpy as np
from lib.logs import LABELS, input_folder, output, save

log = input_folder("logs") / os.environ["VERCD_ITEM"]
seen = np.loadtxt(log / "sensors.csv", delimiter=",", skiprows=1)
truth = np.loadtxt(log / "truth.csv", delimiter=",", skiprows=1)
save(
    "frames.npz",
    {
        "shape": seen[:, :3],
        "motion": seen[:, 3:],
        "label": np.eye(len(LABELS))[truth[:, 0].astype(int)],
        "later_gap": truth[:, 1:2],
        "braking": truth[:, 2:3],
    },
)
shutil.copyfile(log / "gps.csv", output("gps.csv"))
print(f"extracted {len(seen)} frames from {log.name}")
