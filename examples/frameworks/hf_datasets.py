"""Reads the logs with Hugging Face's datasets. Usage: hf_datasets.py LOGS"""

import json
import sys

import datasets

table = datasets.load_dataset("csv", data_dir=sys.argv[1], split="train")
print(json.dumps({"rows": len(table), "speed": sum(table["speed"])}))
