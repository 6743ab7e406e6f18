"""Reads Spark's Parquet with Petastorm. Usage: petastorm_read.py FRAMES"""

import json
import sys
from pathlib import Path

from petastorm import make_batch_reader

with make_batch_reader(f"file://{Path(sys.argv[1]).absolute()}", workers_count=2) as reader:
    speeds = [int(speed) for batch in reader for speed in batch.speed]
print(json.dumps({"rows": len(speeds), "speed": sum(speeds)}))
