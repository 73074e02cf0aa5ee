"""Add both papers' layers to a PointNet that you already have: generated furniture, or ModelNet."""

import argparse

import torch
from torch.nn import functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, global_max_pool

from dsp_plugins.data import GeneratedShapes, ModelNet
from dsp_plugins.nn import DPCTConv, DualScaleBlock

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-root")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--points", type=int, default=256)
parser.add_argument("--size", type=int, default=480, help="generated shapes")
args = parser.parse_args()


class Net(torch.nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.embed = MLP([3, 32, 32], plain_last=False)
        self.block = DualScaleBlock(32, resolution=4)  # Added.
        self.attend = DPCTConv(32, channel_reduce="mean")  # Added.
        self.widen = MLP([32, 256], plain_last=False)
        self.classify = MLP([256, 128, num_classes], norm=None)

    def forward(self, pos, batch):
        x = self.embed(pos)
        x = self.attend(self.block(x, pos, batch), batch)  # Added.
        return self.classify(global_max_pool(self.widen(x), batch))


torch.manual_seed(0)
train_set, test_set = (
    ModelNet(args.data_root, split, num_points=args.points)
    if args.data_root
    else GeneratedShapes(split, size=args.size, num_points=args.points)
    for split in ("train", "test")
)

model = Net(len(train_set.classes))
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
