"""Label rooms with the dual-scale block in a PointNet++: generated rooms, or S3DIS."""

import argparse

import torch
from torch.nn import functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, PointNetConv

from dsp_plugins.data import S3DIS, GeneratedRooms
from dsp_plugins.data.transforms import TurnPoints
from dsp_plugins.inference.scoring import score_scene
from dsp_plugins.nn import DualScaleConv
from dsp_plugins.ops import farthest_point_sample, interpolate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-root")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--points", type=int, default=1024, help="in a block")
parser.add_argument("--size", type=int, default=400, help="blocks in an epoch")
args = parser.parse_args()


class Down(torch.nn.Module):
    def __init__(self, before, after, num_samples, resolution):
        super().__init__()
        host = PointNetConv(MLP([before + 3, after, after], plain_last=False), add_self_loops=False)
        self.conv = DualScaleConv(host, before, after, k=16, resolution=resolution)
        self.num_samples = num_samples

    def forward(self, x, pos, batch):
        kept = farthest_point_sample(pos, self.num_samples, batch)
        return self.conv((x, None), (pos, pos[kept]), (batch, batch[kept])), pos[kept], batch[kept]


class Net(torch.nn.Module):
    def __init__(self, channels, num_classes):
        super().__init__()
        self.down = torch.nn.ModuleList(
            [Down(channels, 32, 256, 6), Down(32, 64, 64, 4), Down(64, 128, 16, 4)]
        )
        self.up = torch.nn.ModuleList(
            MLP(widths, plain_last=False)
            for widths in ([128 + 64, 128], [128 + 32, 64], [64 + channels, 64, 64])
        )
        self.classify = torch.nn.Linear(64, num_classes)

    def forward(self, x, pos, batch):
        levels = [(pos if x is None else torch.cat([pos, x], 1), pos, batch)]
        for down in self.down:
            levels.append(down(*levels[-1]))
        x, pos, batch = levels.pop()
        for up, (skip, fine_pos, fine_batch) in zip(self.up, reversed(levels), strict=True):
            x = up(torch.cat([interpolate(x, pos, fine_pos, batch, fine_batch), skip], 1))
            pos, batch = fine_pos, fine_batch
        return self.classify(x)


def load(split, pipeline=()):
    options = {"num_points": args.points, "blocks_per_epoch": args.size, "pipeline": pipeline}
    if args.data_root:
        return S3DIS(args.data_root, split, **options)
    return GeneratedRooms(split, size=16 if split == "train" else 1, **options)


def logits_of(blocks):
    batch = torch.repeat_interleave(torch.tensor(blocks.sizes, device=device))
    return model(blocks.x, blocks.pos, batch)


torch.manual_seed(0)
train_set, test_set = load("train", [TurnPoints()]), load("test")
train_loader = DataLoader(train_set.as_pyg(), batch_size=8, shuffle=True)

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
num_classes = len(train_set.classes)
model = Net(train_set.preprocessing.in_channels, num_classes).to(device)
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, args.epochs * len(train_loader))

for epoch in range(1, args.epochs + 1):
    model.train()
    for data in train_loader:
        data = data.to(device)
        optimizer.zero_grad()
        F.cross_entropy(model(data.x, data.pos, data.batch), data.y).backward()
        optimizer.step()
        schedule.step()

    model.eval()
    correct = [
        score_scene(logits_of, room, num_classes, device, overlap=False).argmax(1) == room.label
        for room in test_set
    ]
    print(f"Epoch {epoch}: test accuracy {torch.cat(correct).float().mean():.3f}")
