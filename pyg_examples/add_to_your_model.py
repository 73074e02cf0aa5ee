"""Add both papers' layers to a PointNet that you already have: generated furniture, or ModelNet."""

import argparse

import torch
from torch.nn import functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, Sequential, global_max_pool

from dsp_plugins.data import GeneratedShapes, ModelNet
from dsp_plugins.nn import DPCTConv, DualScaleBlock

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-root")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--points", type=int, default=256)
parser.add_argument("--size", type=int, default=480, help="generated shapes")
args = parser.parse_args()

torch.manual_seed(0)
train_set, test_set = (
    ModelNet(args.data_root, split, num_points=args.points)
    if args.data_root
    else GeneratedShapes(split, size=args.size, num_points=args.points)
    for split in ("train", "test")
)

model = Sequential(
    "pos, batch",
    [
        (MLP([3, 32, 32], plain_last=False), "pos -> x"),
        (DualScaleBlock(32, resolution=4), "x, pos, batch -> x"),  # Added.
        (DPCTConv(32, channel_reduce="mean"), "x, batch -> x"),  # Added.
        (MLP([32, 256], plain_last=False), "x -> x"),
        (global_max_pool, "x, batch -> x"),
        (MLP([256, 128, len(train_set.classes)], norm=None), "x -> x"),
    ],
)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

for epoch in range(1, args.epochs + 1):
    model.train()
    for data in DataLoader(train_set.as_pyg(), batch_size=16, shuffle=True):
        optimizer.zero_grad()
        F.cross_entropy(model(data.pos, data.batch), data.y).backward()
        optimizer.step()

    model.eval()
    with torch.no_grad():
        batches = DataLoader(test_set.as_pyg(), batch_size=16)
        correct = torch.cat([model(data.pos, data.batch).argmax(1) == data.y for data in batches])
    print(f"Epoch {epoch}: test accuracy {correct.float().mean():.3f}")
