"""Small models in the styles of PyG's own examples. Each is called with one ``Data``."""

import torch
import torch_geometric.nn as pyg
from torch import nn

from dsp_plugins.ops import farthest_point_sample, knn


def sample_and_group(pos, batch, num_samples):
    kept = farthest_point_sample(pos, num_samples, batch)
    return kept, knn(pos, 4, batch, pos[kept], batch[kept]).edge_index()


class GraphNet(nn.Module):
    """Its convolutions get neither positions nor a batch."""

    def __init__(self):
        super().__init__()
        self.conv1 = pyg.GCNConv(4, 8)
        self.norm = pyg.BatchNorm(8)
        self.conv2 = pyg.GATConv(8, 3, heads=2)

    def forward(self, data):
        edge_index = knn(data.pos, 4, data.batch).edge_index()
        return self.conv2(self.norm(self.conv1(data.x, edge_index)).relu(), edge_index)


class DynamicConv(pyg.EdgeConv):
    def forward(self, x, batch=None):
        return super().forward(x, knn(x, self.k, batch).edge_index())


class DGCNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(DynamicConv(pyg.MLP([2 * width, 6, 6])) for width in (3, 6))
        for conv in self.convs:
            conv.k = 4

    def forward(self, data):
        x = data.pos
        for conv in self.convs:
            assert conv.k == 4
            x = conv(x, data.batch)
        return x


class SetAbstraction(nn.Module):
    def __init__(self, before, after, num_samples):
        super().__init__()
        self.conv = pyg.PointNetConv(pyg.MLP([before + 3, after, after]), add_self_loops=False)
        self.num_samples = num_samples

    def forward(self, x, pos, batch):
        kept, edge_index = sample_and_group(pos, batch, self.num_samples)
        x = self.conv((x, None if x is None else x[kept]), (pos, pos[kept]), edge_index)
        return x, pos[kept], batch[kept]


class PointNet2(nn.Module):
    """After sampling, a convolution is called by keyword and without the samples' batch."""

    def __init__(self):
        super().__init__()
        self.sa1, self.sa2 = SetAbstraction(0, 6, 12), SetAbstraction(6, 8, 6)
        self.refine = pyg.SAGEConv(8, 8)

    def forward(self, data):
        x, pos, batch = self.sa2(*self.sa1(None, data.pos, data.batch))
        return self.refine(x=x, edge_index=knn(pos, 3, batch).edge_index())


class InlinePointNet2(nn.Module):
    """No module ever sees the batch vector of the samples."""

    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(
            pyg.PointNetConv(nn.Linear(7, 4), add_self_loops=False) for _ in range(2)
        )

    def forward(self, data):
        x, pos, batch = data.x, data.pos, data.batch
        for conv, num_samples in zip(self.convs, (12, 6), strict=True):
            kept, edge_index = sample_and_group(pos, batch, num_samples)
            x, pos, batch = conv((x, None), (pos, pos[kept]), edge_index), pos[kept], batch[kept]
        return torch.tanh(x)


MODELS = {
    "graph": (GraphNet, None),
    "dgcnn": (DGCNN, None),
    "pointnet2": (PointNet2, None),
    "inline": (InlinePointNet2, None),
    "inline-last": (InlinePointNet2, "convs.1"),
}
