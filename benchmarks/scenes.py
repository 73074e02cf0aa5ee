"""The operators and layers for whole scenes, against the same results in plain PyTorch."""

from collections.abc import Iterator
from functools import partial

import torch
from torch_geometric.utils import scatter

from dsp_plugins import models
from dsp_plugins.nn import DualScaleConv, LightEdgeConv
from dsp_plugins.ops import gather_max, grid_subsample, knn

from . import inputs
from .timing import Case
from .work import forward, step


def cases() -> Iterator[Case]:
    for points in (3000, 2_000_000):
        yield Case(f"`grid_subsample`, {points:,} points", partial(_subsample, points))
    for points in (3000, 200_000):
        yield Case(f"`gather_max`, {points:,} × 16 × 48", partial(_maximum, points))
    for name in ("metric `DualScaleConv`", "`DualScalePyramid`"):
        for points, mode in ((3000, forward), (150_000, forward), (150_000, step)):
            title = f"{name}, {points:,} points, {mode.__name__}"
            yield Case(title, partial(_module, "Pyramid" in name, points, mode))


def _subsample(points):
    pos = torch.from_numpy(inputs.floor(points))

    def plain():
        x, y, z = (pos / 0.06).long().unbind(1)
        _, inverse = ((x << 40) + (y << 20) + z).unique(return_inverse=True)
        return scatter(pos, inverse, reduce="mean")

    return {"ours": partial(grid_subsample, pos, 0.06), "plain": plain}


def _maximum(points):
    graph = knn(torch.from_numpy(inputs.floor(points)), 16)
    x = torch.randn(len(graph.index), 48)

    def plain():
        return x.index_select(0, graph.index.flatten()).unflatten(0, (-1, 16)).amax(1)

    return {"ours": partial(gather_max, x, graph), "plain": plain, "compiled": torch.compile(plain)}


def _module(is_pyramid, points, mode):
    """No other library has these, so the peer is our plain path, with our searches and grids."""
    pos = torch.from_numpy(inputs.floor(points))
    if is_pyramid:
        module, x = models.DualScalePyramid(6), torch.rand_like(pos)
    else:
        module = DualScaleConv(LightEdgeConv(48, 48), 48, 48, global_op="metric")
        x = torch.randn(len(pos), 48)

    def run():
        return module(x, pos)[-1].x if is_pyramid else module(x, pos)

    def plainly():
        with torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: None):
            return run()

    return {"ours": mode(module, run), "plain path": mode(module, plainly)}
