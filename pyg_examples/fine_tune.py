"""Add the global branch to a trained part segmenter: generated furniture, or ShapeNet Part.

The model is plain PyG, and its code does not change. A copy without the branch trains for as long,
since more training helps by itself.
"""

import argparse
import copy

import torch
from torch.nn import functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, PointNetConv

from dsp_plugins.data import GeneratedShapes, ShapeNetPart
from dsp_plugins.models import freeze_host, wrap_convs
from dsp_plugins.ops import knn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-root")
parser.add_argument("--epochs", type=int, default=6, help="before, and again after")
parser.add_argument("--points", type=int, default=256)
parser.add_argument("--size", type=int, default=160, help="generated shapes")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()


class Net(torch.nn.Module):
    def __init__(self, num_parts):
        super().__init__()
        self.conv1 = PointNetConv(MLP([3 + 3, 32], plain_last=False), add_self_loops=False)
        self.conv2 = PointNetConv(MLP([32 + 3, 32], plain_last=False), add_self_loops=False)
        self.head = MLP([32, 64, num_parts])

    def forward(self, data):
        edge_index = knn(data.pos, 12, data.batch).edge_index()
        x = self.conv1(data.pos, data.pos, edge_index)
        return self.head(self.conv2(x, data.pos, edge_index))


def load(split):
    if args.data_root:
        return ShapeNetPart(args.data_root, split, num_points=args.points)
    return GeneratedShapes(split, size=args.size, num_points=args.points, parts=True)


def train(model, parameters):
    optimizer = torch.optim.Adam(parameters, lr=1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    for _ in range(args.epochs):
        for data in train_batches:
            optimizer.zero_grad()
            F.cross_entropy(model.train()(data), data.y).backward()
            optimizer.step()
        schedule.step()


@torch.no_grad()
def report(stage, model):
    correct = torch.cat([model.eval()(data).argmax(1) == data.y for data in test_batches])
    print(f"{stage}: test accuracy {correct.float().mean():.3f}")


torch.manual_seed(args.seed)
train_set = load("trainval")
train_batches = DataLoader(train_set.as_pyg(), batch_size=8, shuffle=True)
test_batches = list(DataLoader(load("test").as_pyg(), batch_size=8))

model = Net(len(train_set.classes))
train(model, model.parameters())  # You would load your own weights here.
report("Before", model)
baseline = copy.deepcopy(model)

wrap_convs(model, test_batches[0], "conv2", resolution=4)
report("At step 0", model)

train(model, freeze_host(model, also_train="head"))
report("After fine-tuning the branch and the head", model)

train(baseline, baseline.parameters())
report("Without the branch, trained for as long", baseline)
