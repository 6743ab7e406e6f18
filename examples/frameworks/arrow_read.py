"""Reads Spark's Parquet with pyarrow. Usage: arrow_read.py FRAMES"""

import json
import sys

import pyarrow.parquet

table = pyarrow.parquet.read_table(sys.argv[1], memory_map=True)
print(json.dumps({"rows": len(table), "speed": sum(table["speed"].to_pylist())}))
