"""The maximum over each query's neighbours. Its kernels hold no row of features for an edge."""

from torch import Tensor

from ..errors import InputError
from . import kernels
from .neighbours import Neighbours


def gather_max(x: Tensor, neighbours: Neighbours, *, backend: str | None = None) -> Tensor:
    """Takes the maximum of each channel over each query's neighbours, or 0 if it has none.

    The gradient goes to the neighbour that holds the maximum, and to the first of equal ones.

    Args:
        x: (P, C) features of the points that were searched.
        neighbours: The result of :func:`knn` or :func:`ball_query`, for Q queries.
        backend: ``"numba"`` (a CPU's default), ``"torch"``, ``"triton"`` or ``"torch_cluster"``.

    Example:
        >>> import torch
        >>> from dsp_plugins.ops import knn
        >>> pos = torch.tensor([[0.0, 0, 0], [1, 0, 0], [5, 0, 0]])
        >>> gather_max(torch.tensor([[3.0], [2.0], [1.0]]), knn(pos, 2)).tolist()
        [[3.0], [3.0], [2.0]]
    """
    index, mask = neighbours.index, neighbours.mask
    if x.dim() != 2 or not x.is_floating_point() or index.dim() != 2 or index.shape != mask.shape:
        raise InputError(
            "gather_max needs floating-point x of shape (points, channels), and the result of knn "
            f"or ball_query, but x is {x.dtype} of shape {tuple(x.shape)}."
        )
    if not len(x):  # There is no row to gather, so every slot is padding.
        return x.sum(0).repeat(len(index), 1)
    return kernels.select(backend, x).gather_max(x, index, mask).to(x.dtype)
