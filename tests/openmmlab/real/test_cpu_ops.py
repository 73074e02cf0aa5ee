"""mmcv's operators on CPU tensors, against loops that follow its CUDA source."""

import itertools
import subprocess
import sys

import pytest
import torch
from mmcv import ops
from torch.testing import assert_close

from dsp_plugins.errors import InputError
from dsp_plugins.mmdet3d import cpu_ops  # noqa: F401
from tests.helpers import assert_same_function


def lattice(*shape):
    """Whole coordinates, so that there are ties, duplicates and points on a ball's boundary."""
    return torch.randint(5, (*shape, 3)).float()


def squared_distances(a, b):
    return (a[:, :, None] - b[:, None]).square().sum(3)


def sample_as_cuda_does(distances, count):
    size, picked = len(distances), [0]
    gap, threads = torch.full((size,), 1e10), min(2 ** (size.bit_length() - 1), 1024)
    while len(picked) < count:
        gap = gap.minimum(distances[picked[-1]])
        key = gap.tolist().__getitem__  # max() keeps the first of equals, as the kernel does.
        best = [max(range(thread, size, threads), key=key) for thread in range(threads)]
        while half := len(best) // 2:
            best = [max(pair, key=key) for pair in zip(best[:half], best[half:], strict=True)]
        picked += best
    return picked


@pytest.mark.parametrize(("size", "count"), [(1, 3), (7, 12), (64, 64), (300, 150), (2100, 30)])
def test_sampling(size, count):
    points = lattice(2, size)
    distances = squared_distances(points, points)
    expected = torch.tensor([sample_as_cuda_does(each, count) for each in distances]).int()
    assert_close(ops.furthest_point_sample(points, count), expected)
    assert_close(ops.furthest_point_sample_with_dist(distances, count), expected)


@pytest.mark.parametrize(("inner", "outer", "k"), [(0, 1, 4), (0, 2, 8), (1, 2, 30), (2, 9, 5)])
def test_ball_query(inner, outer, k):
    points, centres = lattice(2, 90), lattice(2, 40) + 1
    expected = []
    for row in squared_distances(centres, points).flatten(0, 1).tolist():
        hits = [n for n, d in enumerate(row) if d == 0 or inner**2 <= d < outer**2] or [0]
        expected.append((hits + hits[:1] * k)[:k])
    found = ops.ball_query(inner, outer, k, points, centres)
    assert_close(found, torch.tensor(expected).view(2, 40, k).int())


@pytest.mark.parametrize("size", [3, 200])
def test_knn(size):
    points, centres = torch.rand(2, size, 3), torch.rand(2, 30, 3)
    nearest = squared_distances(centres, points).argsort(2)[:, :, :5]
    expected = torch.nn.functional.pad(nearest, (0, 5 - nearest.size(2))).mT.int()
    assert_close(ops.knn(5, points, centres), expected)
    assert_close(ops.knn(5, points.mT, centres.mT, True), expected)


def test_knn_reads_wider_features_three_numbers_at_a_time_as_cuda_does():
    features = torch.rand(2, 50, 64)
    as_read = features.as_strided((2, 50, 3), (150, 3, 1))
    assert_close(
        ops.knn(4, features), squared_distances(as_read, as_read).argsort(2)[..., :4].mT.int()
    )


@pytest.mark.parametrize("size", [1, 2, 60])
def test_three_nn(size):
    targets, sources = lattice(2, 30), lattice(2, size)
    padded = torch.nn.functional.pad(squared_distances(targets, sources), (0, 2), value=torch.inf)
    distance, index = (each[..., :3] for each in padded.sort(dim=2, stable=True))
    assert_close(ops.three_nn(targets, sources), (distance.sqrt(), (index * (index < size)).int()))


def assert_same(first, second, *inputs):
    assert_same_function(
        torch.nn.Module(), lambda _, *x: first(*x), lambda _, *x: second(*x), *inputs
    )


def gathered(features, index):
    return torch.stack([cloud[:, rows.long()] for cloud, rows in zip(features, index, strict=True)])


@pytest.mark.parametrize(
    ("operator", "shape"), [("gather_points", (7,)), ("grouping_operation", (7, 4))]
)
def test_gathering(operator, shape):
    features, index = torch.randn(2, 5, 9).double(), torch.randint(9, (2, *shape)).int()
    assert_same(getattr(ops, operator), gathered, features, index)


def test_three_interpolate_gives_gradients_to_the_features_only():
    features, index = torch.randn(2, 5, 9).double(), torch.randint(9, (2, 7, 3)).int()

    def plain(features, index, weight):
        return (gathered(features, index) * weight.detach()[:, None]).sum(3)

    assert_same(ops.three_interpolate, plain, features, index, torch.rand(2, 7, 3).double())


def test_assign_score_withk():
    def plain(scores, points, centres, index):
        out = points.new_zeros(2, 6, 5, 4)
        for b, n, k in itertools.product(range(2), range(5), range(4)):
            if 0 <= index[b, n, k] < 9:
                difference = points[b, index[b, n, k]] - centres[b, index[b, n, 0]]
                out[b, :, n, k] = scores[b, n, k] @ difference
        return out

    index = torch.cat([torch.randint(9, (2, 5, 1)), torch.randint(-1, 11, (2, 5, 3))], 2)
    tables = torch.randn(2, 2, 9, 3, 6).double()
    assert_same(ops.assign_score_withk, plain, torch.rand(2, 5, 4, 3).double(), *tables, index)


def test_points_in_boxes():
    boxes = torch.tensor([[[0, 0, 0, 4, 2, 1, torch.pi / 2], [0, 0, 0, 2, 2, 2, 0]]])
    points = torch.tensor([[[0, 1.5, 0], [0, 0, 1], [0, 0, 2], [1, 0, 1.5], [1.5, 0, 0.5]]])
    assert ops.points_in_boxes_all(points, boxes).mT.tolist() == [
        [[1, 1, 0, 0, 0], [0, 1, 1, 0, 0]]
    ]
    assert ops.points_in_boxes_part(points, boxes).tolist() == [[0, 0, 1, -1, -1]]
    assert ops.points_in_boxes_part(points, boxes[:, :0]).tolist() == [[-1] * 5]


def test_other_devices_still_go_to_mmcv():
    points = torch.empty(1, 8, 3, device="meta")
    with pytest.raises(RuntimeError, match="implementation for device meta not found"):
        ops.three_nn(points, points)


def test_an_operator_that_is_not_covered_names_the_remedy():
    with pytest.raises(InputError, match=r"diff_iou_rotated.*does not cover it.*CUDA GPU"):
        ops.diff_iou_rotated_2d(torch.rand(1, 2, 5), torch.rand(1, 2, 5))


def test_points_that_are_not_finite_are_refused():
    with pytest.raises(InputError, match="NaN"):
        ops.furthest_point_sample(torch.full((1, 4, 3), torch.nan), 2)


@pytest.mark.parametrize("step", [1, -1], ids=["ours first", "ours last"])
def test_the_import_order_does_not_matter(step):
    imports = [
        "import dsp_plugins.mmdet3d.cpu_ops",
        "from mmcv.ops import furthest_point_sample, knn, points_in_boxes_all",
    ]
    use = (
        "import torch; x = torch.rand(1, 9, 3); knn(2, x); furthest_point_sample(x, 2);"
        "points_in_boxes_all(x, torch.rand(1, 2, 7))"
    )
    subprocess.run([sys.executable, "-c", ";".join([*imports[::step], use])], check=True)


@pytest.mark.current_torch
def test_the_operators_run_under_torch_compile():
    compiled = torch.compile(ops.grouping_operation, backend="eager", dynamic=True)
    features, index = torch.randn(2, 4, 30), torch.randint(30, (2, 7, 5), dtype=torch.int32)
    assert torch.equal(compiled(features, index), ops.grouping_operation(features, index))
