"""Counts the labels of the logs that were split, for the drift check in vercd.yaml."""

from lib.logs import LABELS, input_folder, load, report

label = load(input_folder("split"))["label"]
report("stats.json", {"frames": len(label), "share": dict(zip(LABELS, label.mean(axis=0)))})
