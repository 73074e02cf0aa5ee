"""CPU versions of the functions in mmcv 2.1.0's compiled extension, by the rules of its CUDA code.

Like the originals, they write into tensors that mmcv has allocated. mmcv also passes the sizes of
the tensors as keywords, which are not needed here.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...errors import InputError, check_positive
from ...ops import knn, mix_rows, weighted_gather
from ...ops.checks import checked_layout
from ...ops.conventions import first_in_ball, sample_with_repeats
from ...ops.layout import Layout

EXTENSION: dict[str, Callable] = {}  # Our version of each function, by its name in mmcv._ext.


def _replaces(*names: str) -> Callable[[Callable], Callable]:
    def register(function: Callable) -> Callable:
        EXTENSION.update(dict.fromkeys(names, function))
        return function

    return register


def furthest_point_sample(ctx: Any, points: Tensor, count: int) -> Tensor:
    """Samples from index 0 on, and repeats index 0 once every position is taken."""
    check_positive(num_points=count, points_in_a_cloud=points.size(1))
    order = _tie_order(points.size(1))
    pos, layout = _packed(_as_xyz(points)[:, order])
    wanted = Layout((count,) * len(points), pos.device)
    rows = sample_with_repeats(pos, layout, wanted, order.new_zeros(len(points)))
    return order[rows % len(order)].view(len(points), count).int()


@_replaces("furthest_point_sampling_with_dist_forward")
def _sample_by_distances(distances: Tensor, gap: Tensor, index: Tensor, **_: int) -> None:
    order, cloud = _tie_order(distances.size(1)), torch.arange(len(distances))
    for step in range(1, index.size(1)):
        gap = gap.minimum(distances[cloud, index[:, step - 1]])
        index[:, step] = order[gap[:, order].argmax(1)]


@_replaces("ball_query_forward")
def _ball_query(
    centres: Tensor, points: Tensor, index: Tensor, min_radius: float, max_radius: float, **_: int
) -> None:
    """Takes the first points in the ball, and pads with the first. An empty ball gives zeros."""
    inner, outer = torch.tensor([min_radius, max_radius], dtype=torch.float32).square().tolist()
    found = first_in_ball(*_packed(points), *_packed(centres), index.size(2), (inner, outer))
    mask = found.mask.view_as(index)
    inside = (found.index.view_as(index) - _first_rows(points)) * mask
    index.copy_(inside.where(mask, inside[:, :, :1]))


@_replaces("knn_forward")
def _knn(points: Tensor, centres: Tensor, index: Tensor, unused: Tensor, **_: int) -> None:
    """Takes the nearest points, nearest first. If there are too few, it pads with index 0."""
    (pos, layout), (query, query_layout) = _packed(points), _packed(centres)
    found = knn(pos, index.size(2), query=query, sizes=layout.sizes, query_sizes=query_layout.sizes)
    index.copy_((found.index.view_as(index) - _first_rows(points)) * found.mask.view_as(index))


@_replaces("three_nn_forward")
def _three_nn(targets: Tensor, sources: Tensor, squared: Tensor, index: Tensor, **_: int) -> None:
    """Also gives the squared distances, which are infinite for padding."""
    _knn(sources, targets, index, squared)
    nearest = _packed(sources)[0][index + _first_rows(sources)]
    squared.copy_((nearest - _as_xyz(targets)[:, :, None]).square().sum(3))
    squared[:, :, sources.size(1) :] = math.inf


@_replaces("gather_points_forward", "group_points_forward")
def _gather(features: Tensor, index: Tensor, out: Tensor, **_: int) -> None:
    torch.gather(features, 2, _for_each_channel(index, features), out=out.flatten(2))


@_replaces("gather_points_backward", "group_points_backward")
def _gather_backward(grad: Tensor, index: Tensor, grad_features: Tensor, **_: int) -> None:
    grad_features.scatter_add_(2, _for_each_channel(index, grad), grad.flatten(2))


@_replaces("three_interpolate_forward")
def _interpolate(features: Tensor, index: Tensor, weight: Tensor, out: Tensor, **_: int) -> None:
    points = features.transpose(1, 2)
    rows = (index + _first_rows(points)).flatten(0, 1)
    blended = weighted_gather(points.flatten(0, 1), rows, weight.view(-1, 3, 1))
    out.transpose(1, 2).copy_(blended.view(*index.shape[:2], out.size(1)))


@_replaces("three_interpolate_backward")
def _interpolate_backward(
    grad: Tensor, index: Tensor, weight: Tensor, grad_features: Tensor, **_: int
) -> None:
    for slot in range(3):
        weighted = (grad * weight[:, None, :, slot]).to(grad.dtype)
        _gather_backward(weighted, index[:, :, slot], grad_features)


@_replaces("assign_score_withk_forward")
def _assign_scores(*tensors: Tensor, **_: int) -> None:
    *inputs, out = tensors
    out.copy_(_scored_differences(*inputs))


@_replaces("assign_score_withk_backward")
def _assign_scores_backward(grad: Tensor, *tensors: Tensor, **_: int) -> None:
    points, centres, scores, index, *outputs = tensors
    with torch.enable_grad():
        inputs = [x.detach().requires_grad_() for x in (points, centres, scores)]
        points, centres, scores = inputs
        result = _scored_differences(points, centres, scores, index)
        gradients = torch.autograd.grad(result, inputs, grad)
    for out, gradient in zip(outputs, gradients, strict=True):
        out.copy_(gradient)


def _scored_differences(points: Tensor, centres: Tensor, scores: Tensor, index: Tensor) -> Tensor:
    """Computes PAConv's (B, C, centres, k) sum of score · (neighbour − centre) over its M weights.

    A centre is its own first neighbour, and an index outside the cloud gives zeros. mmcv's kernel
    ignores its ``aggregate`` argument.
    """
    valid = (index >= 0) & (index < points.size(1))
    rows = index * valid + _first_rows(points)
    out = mix_rows(
        [points.flatten(0, 1), -centres.flatten(0, 1)],
        [rows.flatten(), rows[:, :, :1].expand_as(rows).flatten()],
        (scores * valid[..., None]).flatten(0, 2),
    )
    return out.unflatten(0, index.shape).permute(0, 3, 1, 2)


@_replaces("points_in_boxes_all_forward")
def _in_each_box(boxes: Tensor, points: Tensor, inside: Tensor) -> None:
    from mmcv.ops import points_in_boxes_cpu  # It makes the same test as the CUDA code.

    if inside.numel():
        inside.copy_(points_in_boxes_cpu(points, boxes))


@_replaces("points_in_boxes_part_forward")
def _first_box(boxes: Tensor, points: Tensor, box: Tensor) -> None:
    inside = box.new_zeros(*box.shape, boxes.size(1))
    _in_each_box(boxes, points, inside)
    if inside.numel():
        in_any, first = inside.max(2)
        box.copy_(first.where(in_any > 0, -1))


def _as_xyz(points: Tensor) -> Tensor:
    """Reads (B, N, C) memory as (B, N, 3), as mmcv's kernels do whatever C is.

    mmdet3d's DGCNN passes 64 channels to ``knn``, so its checkpoints were trained on this reading.
    """
    if points.dim() != 3 or points.size(2) < 3:
        raise InputError(f"mmcv's points must have shape (B, N, 3), not {tuple(points.shape)}.")
    clouds, size, _ = points.shape
    return points.flatten()[: clouds * size * 3].view(clouds, size, 3)


def _packed(points: Tensor) -> tuple[Tensor, Layout]:
    pos = _as_xyz(points).flatten(0, 1)
    return pos, checked_layout(pos, None, [points.size(1)] * len(points), "points")


def _first_rows(points: Tensor) -> Tensor:
    """Returns the (B, 1, 1) row at which each cloud starts, once (B, N, ...) is packed."""
    return points.size(1) * torch.arange(len(points)).view(-1, 1, 1)


def _for_each_channel(index: Tensor, features: Tensor) -> Tensor:
    return index.flatten(1).long()[:, None].expand(-1, features.size(1), -1)


def _tie_order(size: int) -> Tensor:
    """Lists a cloud's indices in the order in which they win ties in mmcv's sampling.

    Thread t of up to 1,024 scans the indices t, t + threads, and so on. The threads' results are
    then merged by halves, which favours the thread whose number is lowest with its bits reversed.
    """
    threads = torch.zeros(1, dtype=torch.long)
    while 2 * len(threads) <= min(size, 1024):
        threads = torch.cat([2 * threads, 2 * threads + 1])
    order = threads[:, None] + torch.arange(0, size, len(threads))
    return order[order < size]
