"""Data-parallel training. Usage: torchrun --standalone --nproc-per-node 2 torch_parallel.py LOGS"""

import json
import sys
from pathlib import Path

import torch
from drives import Drives, train_epoch

torch.distributed.init_process_group("gloo")
drives = Drives(Path(sys.argv[1]))
share = torch.utils.data.DistributedSampler(drives)
loader = torch.utils.data.DataLoader(drives, sampler=share)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
losses = [train_epoch(model, optimizer, loader) for _ in range(10)]
result = {"drives": list(share), "loss": losses[-1], "weights": model.module.weight.tolist()}
print(json.dumps(result) + "\n", end="")
torch.distributed.destroy_process_group()
