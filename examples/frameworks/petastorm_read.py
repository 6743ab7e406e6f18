"""Reads Spark's Parquet with Petastorm. Usage: petastorm_read.py FRAMES"""

import json
import sys
from pathlib import Path

import pyarrow.dataset
from petastorm import make_batch_reader

folder = Path(sys.argv[1]).absolute()
rows = pyarrow.dataset.dataset(folder).count_rows()
speeds: list[int] = []
# Petastorm's own test for the end of the last epoch races with its threads, and can end a small
# dataset early. So this counts the rows of one epoch itself.
with make_batch_reader(f"file://{folder}", num_epochs=None, workers_count=1) as reader:
    while len(speeds) < rows:
        speeds += [int(speed) for speed in next(reader).speed]
print(json.dumps({"rows": len(speeds), "speed": sum(speeds)}))
