"""Trains the model, with a log for TensorBoard. Usage: train.py LOGS OUT EPOCHS"""

import sys
from pathlib import Path

import torch
from drives import SCALE, Drives, train_epoch
from safetensors.torch import save_file
from torch.utils.tensorboard import SummaryWriter

logs, out, epochs = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
torch.manual_seed(0)
loader = torch.utils.data.DataLoader(Drives(logs))
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
with SummaryWriter(out / "events") as writer:
    for epoch in range(epochs):
        writer.add_scalar("loss", train_epoch(model, optimizer, loader), epoch)
        writer.flush()

model.weight.data /= SCALE  # so that it takes speeds and gaps as they are
save_file(model.state_dict(), out / "weights.safetensors")
torch.onnx.export(model, torch.zeros(1, 2), out / "model.onnx", input_names=["x"], dynamo=False)
