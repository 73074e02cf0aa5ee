"""Classify shapes with DSPoint or DTNet: generated furniture, or ModelNet with --data-root."""

import argparse

import torch
from torch.nn import functional as F
from torch_geometric.loader import DataLoader

from dsp_plugins.data import GeneratedShapes, ModelNet
from dsp_plugins.data.transforms import ScalePoints, ShiftPoints
from dsp_plugins.models import DSPointClassifier, DTNetClassifier

MODELS = {"dspoint": DSPointClassifier, "dtnet": DTNetClassifier}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", choices=MODELS, default="dspoint")
parser.add_argument("--data-root")
parser.add_argument("--classes", nargs="+", help="of ModelNet (default: all)")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--points", type=int, default=512)
parser.add_argument("--size", type=int, default=240, help="generated shapes")
args = parser.parse_args()


def load(split, pipeline=()):
    options = {"num_points": args.points, "pipeline": pipeline}
    if args.data_root:
        return ModelNet(args.data_root, split, classes=args.classes, **options)
    return GeneratedShapes(split, size=args.size, **options)


torch.manual_seed(0)
train_set = load("train", [ScalePoints(0.8, 1.25), ShiftPoints(0.1)])
train_loader = DataLoader(train_set.as_pyg(), batch_size=16, shuffle=True)
test_loader = DataLoader(load("test").as_pyg(), batch_size=16)

device = "cuda" if torch.cuda.is_available() else "cpu"
model = MODELS[args.model](len(train_set.classes)).to(device)
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, args.epochs * len(train_loader))

for epoch in range(1, args.epochs + 1):
    model.train()
    for data in train_loader:
        data = data.to(device)
        optimizer.zero_grad()
        F.cross_entropy(model(data.x, data.pos, data.batch), data.y).backward()
        optimizer.step()
        schedule.step()

    model.eval()
    correct = 0
    for data in test_loader:
        data = data.to(device)
        with torch.no_grad():
            correct += int((model(data.x, data.pos, data.batch).argmax(1) == data.y).sum())
    print(f"Epoch {epoch}: test accuracy {correct / len(test_loader.dataset):.3f}")
