"""Label parts with the dual-scale block in a DGCNN: generated furniture, or ShapeNet Part."""

import argparse

import torch
from torch.nn import functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, EdgeConv, global_max_pool

from dsp_plugins.data import GeneratedShapes, ShapeNetPart
from dsp_plugins.nn import DualScaleConv
from dsp_plugins.ops import knn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-root")
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--points", type=int, default=512)
parser.add_argument("--size", type=int, default=120, help="generated shapes")
args = parser.parse_args()


class Net(torch.nn.Module):
    def __init__(self, num_categories, num_parts):
        super().__init__()
        self.first = EdgeConv(MLP([2 * 3, 64], plain_last=False))
        self.convs = torch.nn.ModuleList(
            DualScaleConv(EdgeConv(MLP([2 * 64, 64], plain_last=False)), 64, 64, resolution=r)
            for r in (8, 6, 4)
        )
        self.embed = torch.nn.Embedding(num_categories, 64)
        self.pool = MLP([256, 256], plain_last=False)
        self.head = MLP([256 + 256 + 64, 128, num_parts], dropout=0.2)

    def forward(self, pos, batch, category):
        edge_index = knn(pos, 16, batch).edge_index()
        layers = [self.first(pos, edge_index)]
        for conv in self.convs:
            layers.append(conv(layers[-1], pos, batch, edge_index))
        x = torch.cat(layers, 1)
        shape = torch.cat([global_max_pool(self.pool(x), batch), self.embed(category)], 1)
        return self.head(torch.cat([x, shape[batch]], 1))


def load(split):
    if args.data_root:
        return ShapeNetPart(args.data_root, split, num_points=args.points)
    return GeneratedShapes(split, size=args.size, num_points=args.points, parts=True)


torch.manual_seed(0)
train_set = load("trainval")
train_loader = DataLoader(train_set.as_pyg(), batch_size=8, shuffle=True)
test_loader = DataLoader(load("test").as_pyg(), batch_size=8)

device = "cuda" if torch.cuda.is_available() else "cpu"
model = Net(len(train_set.preprocessing.categories), len(train_set.classes)).to(device)
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, args.epochs * len(train_loader))

for epoch in range(1, args.epochs + 1):
    model.train()
    for data in train_loader:
        data = data.to(device)
        optimizer.zero_grad()
        F.cross_entropy(model(data.pos, data.batch, data.category), data.y).backward()
        optimizer.step()
        schedule.step()

    model.eval()
    correct = []
    for data in test_loader:
        data = data.to(device)
        with torch.no_grad():
            correct.append(model(data.pos, data.batch, data.category).argmax(1) == data.y)
    print(f"Epoch {epoch}: test accuracy {torch.cat(correct).float().mean():.3f}")
