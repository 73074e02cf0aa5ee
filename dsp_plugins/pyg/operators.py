"""PyG's point cloud functions, with its signatures and results, on our kernels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import InputError, check_choice, check_positive
from ..ops import Layout, Neighbours, interpolate
from ..ops.checks import checked_layout
from ..ops.conventions import first_in_ball, sample_with_repeats
from ..ops.neighbours import search
from ..ops.precision import at_least_float32

# A ball query starts with this many slots, so a huge max_num_neighbors costs no more than it finds.
_FIRST_SLOTS = 128


def fps(
    x: Tensor,
    batch: Tensor | None = None,
    ratio: float | Tensor = 0.5,
    random_start: bool = True,
    batch_size: int | None = None,
) -> Tensor:
    """Picks ``ceil(ratio * n)`` points from each cloud of ``n``, by farthest point sampling.

    Once only duplicates of the samples are left, a cloud's first point is repeated.

    Args:
        x: (P, D) points. A vector counts as (P, 1), and further axes are flattened.
        batch: (P,) sorted cloud of each point. By default there is one cloud.
        ratio: The fraction to keep, 0.5 by default. A (B,) tensor gives one for each cloud.
        random_start: Whether a cloud starts at a random point (the default), drawn from torch's
            generator, or at its first point.
        batch_size: The number of clouds. By default it is read from ``batch``.

    Returns:
        Indices into ``x``, cloud after cloud.

    Example:
        >>> fps(torch.arange(5.0), ratio=0.5, random_start=False)
        tensor([0, 4, 2])
    """
    pos, layout = _clouds(x.flatten(1) if x.dim() > 2 else x, batch, batch_size)
    ratio = torch.as_tensor(ratio, dtype=torch.float32, device="cpu")
    if not (ratio.isfinite() & (ratio > 0)).all() or ratio.numel() not in (1, layout.num_clouds):
        raise InputError(f"ratio must be a positive number, or one for each cloud, not {ratio}.")
    sizes = torch.tensor(layout.sizes, dtype=torch.long, device="cpu")
    # PyG multiplies in float32, which decides whether 0.1 of 30 points is 3 or 4.
    wanted = Layout(tuple((sizes.float() * ratio).ceil().long().tolist()), pos.device)
    starts = torch.zeros_like(sizes)
    if random_start:
        starts = (torch.rand_like(sizes, dtype=torch.float64) * sizes).long()
    return sample_with_repeats(pos, layout, wanted, starts.to(pos.device))


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Finds for each point of ``y`` the ``k`` nearest points of ``x``, within its own cloud.

    They are listed nearest first, and equal distances by lower index.

    Args:
        x: (P, D) points to choose from. D is free, so features can be searched too.
        y: (Q, D) points to search around.
        k: The number of neighbours. A cloud with fewer points gives all of them.
        batch_x: (P,) sorted cloud of each point of ``x``. By default there is one cloud.
        batch_y: (Q,) the same for ``y``.
        cosine: Whether to rank by cosine distance. By default the distance is Euclidean.
        num_workers: Ignored. The search uses ``torch.get_num_threads()`` threads.
        batch_size: The number of clouds. By default it is read from the batch vectors.

    Returns:
        (2, E) pairs, with indices into ``y`` in row 0 and into ``x`` in row 1.

    Example:
        >>> knn(torch.tensor([0.0, 1.0, 5.0]), torch.tensor([4.0]), k=2)
        tensor([[0, 0],
                [2, 1]])
    """
    return nearest_neighbours(x, y, k, batch_x, batch_y, cosine, batch_size).edge_index().flip(0)


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Joins each point to its ``k`` nearest neighbours, and returns the (2, E) ``edge_index``.

    Args:
        x: (P, D) points.
        k: The number of neighbours.
        batch: (P,) sorted cloud of each point. By default there is one cloud.
        loop: Whether a point counts as its own neighbour. By default it does not.
        flow: ``"source_to_target"`` (the default) puts the neighbours in row 0, and
            ``"target_to_source"`` puts them in row 1.
        cosine, num_workers, batch_size: As for :func:`knn`.
    """
    check_positive(k=k)
    found = nearest_neighbours(x, x, k + (not loop), batch, batch, cosine, batch_size)
    return _graph(found if loop else _without_self(found), flow)


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Finds for each point of ``y`` the points of ``x`` that are nearer than ``r``.

    Args:
        x: (P, D) points to choose from.
        y: (Q, D) points to search around.
        r: The radius. A point at exactly this distance is left out.
        batch_x, batch_y, num_workers, batch_size: As for :func:`knn`.
        max_num_neighbors: The most neighbours of one point, 32 by default. A ball with more keeps
            those with the lowest indices, as PyG does on CUDA.

    Returns:
        (2, E) pairs, with indices into ``y`` in row 0 and into ``x`` in row 1.

    Example:
        >>> radius(torch.tensor([0.0, 1.0, 2.0]), torch.tensor([0.0]), r=2)
        tensor([[0, 0],
                [0, 1]])
    """
    return _in_ball(x, y, r, batch_x, batch_y, max_num_neighbors, batch_size).edge_index().flip(0)


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Joins each point to those nearer than ``r``, and returns the (2, E) ``edge_index``.

    Args:
        x: (P, D) points.
        r, max_num_neighbors: As for :func:`radius`.
        batch, loop, flow, num_workers, batch_size: As for :func:`knn_graph`.
    """
    check_positive(max_num_neighbors=max_num_neighbors)
    found = _in_ball(x, x, r, batch, batch, max_num_neighbors + (not loop), batch_size)
    if not loop:
        found = _without_self(found)
        found = Neighbours(found.index, found.mask & (found.mask.cumsum(1) <= max_num_neighbors))
    return _graph(found, flow)


def nearest(
    x: Tensor, y: Tensor, batch_x: Tensor | None = None, batch_y: Tensor | None = None
) -> Tensor:
    """Returns for each point of ``x`` the index of the nearest point of ``y`` in its cloud.

    Args:
        x: (P, D) points to assign.
        y: (Q, D) points to choose from.
        batch_x, batch_y: As for :func:`knn`.
    """
    found = nearest_neighbours(y, x, 1, batch_y, batch_x)
    if not found.mask.all():
        raise InputError("y must have a point in every cloud in which x has one.")
    return found.index[:, 0]


def knn_interpolate(
    x: Tensor,
    pos_x: Tensor,
    pos_y: Tensor,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    k: int = 3,
    num_workers: int = 1,
) -> Tensor:
    """Gives each new position the mean of its nearest features, weighted by 1/distance².

    The positions get no gradient. A position whose cloud has no features gets zeros.

    Args:
        x: (P, C) features.
        pos_x: (P, D) their positions.
        pos_y: (Q, D) the new positions.
        batch_x, batch_y, num_workers: As for :func:`knn`.
        k: The number of neighbours, 3 by default.
    """
    pos, layout, query, query_layout = _both_clouds(pos_x, pos_y, batch_x, batch_y, None)
    x = x.to(torch.promote_types(x.dtype, pos_x.dtype))
    out = interpolate(x, pos, query, k=k, sizes=layout.sizes, query_sizes=query_layout.sizes)
    return out.to(x.dtype)


def nearest_neighbours(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    cosine: bool = False,
    batch_size: int | None = None,
) -> Neighbours:
    """Does the search of :func:`knn`, and returns it as a table with a row for each of ``y``."""
    pos, layout, query, query_layout = _both_clouds(x, y, batch_x, batch_y, batch_size)
    if cosine:  # Among unit vectors, the two distances give the same order.
        pos, query = (F.normalize(at_least_float32(each), dim=1) for each in (pos, query))
    return search(pos, layout, query, query_layout, min(k, max((1, *layout.sizes))))


def _in_ball(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    most: int,
    batch_size: int | None,
) -> Neighbours:
    check_positive(max_num_neighbors=most)
    if not r >= 0:
        raise InputError(f"r must not be negative, but it is {r}.")
    clouds, slots = _both_clouds(x, y, batch_x, batch_y, batch_size), min(most, _FIRST_SLOTS)
    while True:
        found = first_in_ball(*clouds, slots, (0, float(r) ** 2))
        if slots == most or not found.mask[:, -1].any():
            return found
        slots = min(most, 4 * slots)


def _without_self(found: Neighbours) -> Neighbours:
    own = torch.arange(len(found.index), device=found.index.device)[:, None]
    return Neighbours(found.index, found.mask & (found.index != own))


def _graph(found: Neighbours, flow: str) -> Tensor:
    check_choice("flow", flow, ("source_to_target", "target_to_source"))
    return found.edge_index() if flow == "source_to_target" else found.edge_index().flip(0)


def _clouds(
    x: Tensor, batch: Tensor | None, batch_size: int | None, name: str = "x"
) -> tuple[Tensor, Layout]:
    """Returns checked (P, D) floating-point points, and their layout."""
    pos = x.detach()[:, None] if x.dim() == 1 else x.detach()
    pos = pos if pos.is_floating_point() else pos.double()
    layout = checked_layout(pos, batch, None, name)
    if batch_size is not None and layout.num_clouds > batch_size:
        raise InputError(f"batch_size is {batch_size}, but {name} has {layout.num_clouds} clouds.")
    return pos, layout.extended(batch_size or 0)


def _both_clouds(
    x: Tensor, y: Tensor, batch_x: Tensor | None, batch_y: Tensor | None, batch_size: int | None
) -> tuple[Tensor, Layout, Tensor, Layout]:
    """Returns both sets of points with their layouts, which have the same number of clouds."""
    pos, layout = query, query_layout = _clouds(x, batch_x, batch_size)
    if y is not x or batch_y is not batch_x:
        query, query_layout = _clouds(y, batch_y, batch_size, "y")
    count = max(layout.num_clouds, query_layout.num_clouds)
    if (batch_x is None) != (batch_y is None) and count > 1:
        raise InputError("There are several clouds, so pass both batch_x and batch_y.")
    if pos.size(1) != query.size(1):
        raise InputError(f"y has {query.size(1)} columns but x has {pos.size(1)}.")
    return pos, layout.extended(count), query, query_layout.extended(count)
