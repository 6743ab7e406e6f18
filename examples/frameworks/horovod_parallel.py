"""Data-parallel training. Usage: horovodrun -np 2 python3 horovod_parallel.py LOGS"""

import json
import sys
from pathlib import Path

import horovod.torch as hvd
import torch
from drives import Drives, train_epoch

hvd.init()
drives = Drives(Path(sys.argv[1]))
share = torch.utils.data.DistributedSampler(drives, hvd.size(), hvd.rank())
loader = torch.utils.data.DataLoader(drives, sampler=share)
model = torch.nn.Linear(2, 1)
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
optimizer = hvd.DistributedOptimizer(
    torch.optim.SGD(model.parameters(), lr=1.0), model.named_parameters()
)
losses = [train_epoch(model, optimizer, loader) for _ in range(10)]
result = {"drives": list(share), "loss": losses[-1], "weights": model.weight.tolist()}
print(json.dumps(result) + "\n", end="")
