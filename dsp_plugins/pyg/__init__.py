"""``torch_geometric.nn`` for point clouds, without pyg-lib or torch-cluster, and faster on a CPU.

Change ``from torch_geometric.nn import ...`` to ``from dsp_plugins.pyg import ...``. The names
below are ours, with PyG's arguments, ``state_dict`` keys and results. Any other name is PyG's own,
except for :func:`from_pyg`, which turns a PyG data set into one of ours.
"""

from typing import Any

import torch_geometric.nn

from .convs import DynamicEdgeConv, EdgeConv, PointNetConv, PointTransformerConv
from .datasets import from_pyg
from .dense import MLP, Linear, global_max_pool
from .operators import fps, knn, knn_graph, knn_interpolate, nearest, radius, radius_graph

__all__ = [
    "MLP",
    "DynamicEdgeConv",
    "EdgeConv",
    "Linear",
    "PointNetConv",
    "PointTransformerConv",
    "fps",
    "from_pyg",
    "global_max_pool",
    "knn",
    "knn_graph",
    "knn_interpolate",
    "nearest",
    "radius",
    "radius_graph",
]


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not hasattr(torch_geometric.nn, name):
        raise AttributeError(f"Neither {__name__} nor torch_geometric.nn has {name!r}.")
    return getattr(torch_geometric.nn, name)
