"""Three networks written for PyG, as its users write them. Nothing here knows of dsp_plugins.

:func:`benchmarks.pyg.networks_on` runs this file with one import line changed.
"""

from itertools import pairwise

import torch
from torch_geometric.nn import (
    MLP,
    DynamicEdgeConv,
    PointNetConv,
    PointTransformerConv,
    fps,
    global_max_pool,
    global_mean_pool,
    knn,
    knn_graph,
    knn_interpolate,
    radius,
)
from torch_geometric.utils import scatter


class SetAbstraction(torch.nn.Module):
    def __init__(self, ratio, r, channels):
        super().__init__()
        self.ratio, self.r = ratio, r
        self.conv = PointNetConv(MLP(channels), add_self_loops=False)

    def forward(self, x, pos, batch):
        kept = fps(pos, batch, self.ratio, random_start=self.training)
        centre, neighbour = radius(pos, pos[kept], self.r, batch, batch[kept], 64)
        x = self.conv((x, None), (pos, pos[kept]), torch.stack([neighbour, centre]))
        return x, pos[kept], batch[kept]


class PointNet2(torch.nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.first = SetAbstraction(0.5, 0.2, [3, 64, 64, 128])
        self.second = SetAbstraction(0.25, 0.4, [128 + 3, 128, 128, 256])
        self.whole = MLP([256 + 3, 256, 512, 1024])
        self.head = MLP([1024, 512, 256, num_classes], dropout=0.5, norm=None)

    def forward(self, pos, batch):
        x, pos, batch = self.second(*self.first(None, pos, batch))
        return self.head(global_max_pool(self.whole(torch.cat([x, pos], 1)), batch))


class PointNet2Segmenter(PointNet2):
    def __init__(self, num_classes):
        super().__init__(num_classes)
        self.first.ratio = 0.2
        widths = [1024 + 256, 256, 256], [256 + 128, 256, 128], [128 + 3, 128, 128, 128]
        self.decoder = torch.nn.ModuleList(map(MLP, widths))
        self.head = MLP([128, 128, 128, num_classes], dropout=0.5, norm=None)

    def forward(self, pos, batch):
        levels = [(pos, pos, batch), self.first(None, pos, batch)]
        levels.append(self.second(*levels[-1]))
        x, pos, batch = levels[-1]
        x = global_max_pool(self.whole(torch.cat([x, pos], 1)), batch)
        pos, batch = pos.new_zeros(len(x), 3), batch.unique()
        for mlp, k, (skip, fine, fine_batch) in zip(
            self.decoder, (1, 3, 3), reversed(levels), strict=True
        ):
            x = knn_interpolate(x, pos, fine, batch, fine_batch, k=k)
            x, pos, batch = mlp(torch.cat([x, skip], 1)), fine, fine_batch
        return self.head(x)


class DGCNN(torch.nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.first = DynamicEdgeConv(MLP([2 * 3, 64, 64, 64]), k=20)
        self.second = DynamicEdgeConv(MLP([2 * 64, 128]), k=20)
        self.widen = torch.nn.Linear(64 + 128, 1024)
        self.head = MLP([1024, 512, 256, num_classes], dropout=0.5, norm=None)

    def forward(self, pos, batch):
        x = self.first(pos, batch)
        x = torch.cat([x, self.second(x, batch)], 1)
        return self.head(global_max_pool(self.widen(x), batch))


class TransformerBlock(torch.nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.before, self.after = (torch.nn.Linear(channels, channels) for _ in range(2))
        pos_nn, attn_nn = (
            MLP([width, 64, channels], norm=None, plain_last=False) for width in (3, channels)
        )
        self.conv = PointTransformerConv(channels, channels, pos_nn, attn_nn)

    def forward(self, x, pos, batch):
        x = self.conv(self.before(x).relu(), pos, knn_graph(pos, 16, batch))
        return self.after(x).relu()


class PointTransformer(torch.nn.Module):
    def __init__(self, num_classes, widths=(32, 64, 128, 256, 512)):
        super().__init__()
        self.embed = MLP([3, widths[0]], plain_last=False)
        self.blocks = torch.nn.ModuleList(map(TransformerBlock, widths))
        self.widen = torch.nn.ModuleList(MLP(pair, plain_last=False) for pair in pairwise(widths))
        self.head = MLP([widths[-1], 64, num_classes], norm=None)

    def forward(self, pos, batch):
        x = self.blocks[0](self.embed(pos), pos, batch)
        for widen, block in zip(self.widen, self.blocks[1:], strict=True):
            kept = fps(pos, batch, 0.25, random_start=self.training)
            centre, neighbour = knn(pos, pos[kept], 16, batch, batch[kept])
            x = scatter(widen(x)[neighbour], centre, dim_size=len(kept), reduce="max")
            pos, batch = pos[kept], batch[kept]
            x = block(x, pos, batch)
        return self.head(global_mean_pool(x, batch))
