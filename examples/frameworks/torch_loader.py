"""Reads the logs through forked DataLoader workers. Usage: torch_loader.py LOGS"""

import json
import sys
from pathlib import Path

import torch
from drives import Drives

loader = torch.utils.data.DataLoader(
    Drives(Path(sys.argv[1])), shuffle=True, num_workers=2, multiprocessing_context="fork"
)
speeds = torch.cat([batch[0, :, 0] for batch in loader])
print(json.dumps({"rows": len(speeds), "speed": int(speeds.sum())}))
